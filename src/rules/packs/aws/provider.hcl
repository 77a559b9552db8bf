# Where the objects of an AWS provider configuration are.

provider "aws" {
  location        = ""
  name_attributes = "arn"
  label_arguments = "tags_all"

  fixed_phrases = [
    "\\bapi error\\b", "\\boperation error [\\w ]+: \\w+,", "https response error StatusCode: \\d+, RequestID",
    "status code: \\d+, request id", "exceeded maximum number of attempts", "request send failed",
    "\\barn:[\\w-]+:[\\w-]+:[\\w-]*:\\d*:(?:(?:role|assumed-role|user|group|policy|instance-profile|key|table)/|(?:function|log-group|secret|db|cluster):)?",
  ]
  name_places = [
    "^(?:[Ee]rror )?[a-z]+ing [^:(]* \\(([^()]+)\\)", "\\barn:[\\w-]+:[\\w-]+:[\\w-]*:\\d*:([^\\s\"',)]*[^\\s\"',):.])",
    "\\bwith (?:the )?name (\\S+) ",
  ]

  # Such a delete leaves the object, or uses up the name of the snapshot that the real delete is to take.
  takes_over = self.skip_destroy == true || (self.final_snapshot_identifier != null && self.skip_final_snapshot != true)

  # Another endpoint may be another cloud altogether, with the same account ids and bucket names.
  realm = join(",", distinct(compact(flatten([for endpoints in config.endpoints : values(endpoints)]))))

  # An association that carries another object's ARN has an id of its own that the ARN does not end with.
  # Without an account, an ARN may be anybody's.
  fallback_id = endswith(self.arn, self.id) && can(regex(":[0-9]{12}:", self.arn)) ? self.arn : null

  fact "account" {
    data_source = "aws_caller_identity"
    # Whoever sets this has no STS to ask.
    unless = config.skip_requesting_account_id == true 
    value  = result.account_id
    stored = regex("^arn:[^:]+:[^:]+:[^:]*:([0-9]{12}):", self.arn)[0]
  }

  fact "partition" {
    data_source = "aws_partition"
    value       = result.partition
    stored      = regex("^arn:([^:]+):", self.arn)[0]
  }

  # Since version 6 of the provider each resource may name a region of its own.
  fact "region" {
    attribute   = "region"
    data_source = "aws_region"
    value       = result.id
    stored      = regex("^arn:[^:]+:[^:]+:([^:]+):", self.arn)[0]

    import_suffix = "@${region}"
  }
}

provider "awscc" {
  name_attributes = "arn"
}
