resource "aws_vpc" "given" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "given" {
  count             = 3
  vpc_id            = aws_vpc.given.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = "us-east-1${["a", "b", "c"][count.index]}"
}

resource "aws_security_group" "given" {
  count  = 2
  name   = "given-${count.index}"
  vpc_id = aws_vpc.given.id
}

locals {
  subnet_ids         = slice(aws_subnet.given[*].id, 0, var.updated ? 3 : 2)
  security_group_ids = [aws_security_group.given[var.updated ? 1 : 0].id]
}
