# A small shop on the simulated cloud. It needs no account and no `init`.
#
# Like a real cloud, this one takes a moment to show what was just made, and it knows of dependencies that the
# configuration does not state. `settle apply` converges anyway; `settle apply -strategy=strict` does not.

terraform {
  required_providers {
    sim = {
      source = "settle/sim"
    }
  }
}

provider "sim" {
  lag_seconds = 0.8
}

variable "web_count" {
  description = "How many web servers to run."
  type        = number
  default     = 2
}

variable "web_size" {
  description = "The size of each web server."
  type        = string
  default     = "small"
}

variable "release" {
  description = "The release that the front page announces."
  type        = string
  default     = "1.0"
}

resource "sim_network" "main" {
  name = "shop"
  cidr = "10.0.0.0/16"
}

resource "sim_subnet" "app" {
  name       = "shop-app"
  network_id = sim_network.main.id
  cidr       = "10.0.1.0/24"
}

# Nothing refers to the gateway, but public addresses need it, and it cannot be deleted while one is left.
resource "sim_gateway" "main" {
  name       = "shop"
  network_id = sim_network.main.id
}

resource "sim_role" "web" {
  name = "shop-web"
}

resource "sim_instance" "database" {
  name      = "shop-database"
  subnet_id = sim_subnet.app.id
  size      = "large"
}

resource "sim_parameter" "database_host" {
  name  = "shop-database-host"
  value = sim_instance.database.private_ip
}

resource "sim_instance" "web" {
  count = var.web_count

  name      = "shop-web-${count.index}"
  subnet_id = sim_subnet.app.id
  size      = var.web_size
  role      = sim_role.web.name
  public    = true

  # A plain name, so no graph knows that the parameter must come first.
  parameters = ["shop-database-host"]
}

# Versioning takes a second call, which may reach a replica that has not heard of the bucket yet.
resource "sim_bucket" "assets" {
  name       = "shop-assets"
  versioning = true
}

resource "sim_bucket_object" "front_page" {
  bucket  = sim_bucket.assets.name
  key     = "index.html"
  content = "<h1>Shop ${var.release}</h1>"
}

output "web_addresses" {
  value = sim_instance.web[*].public_ip
}
