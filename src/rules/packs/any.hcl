# What is taken to hold for every provider, with or without a pack of its own.

provider "*" {
  name_attributes = ["id", "name", "identifier", "url", "email", "filename"]
  label_arguments = ["name", "id", "description", "tags", "labels"]
}

# By custom, such a type manages an object that the cloud made by itself.
type "*_default_*" {
  takes_over = true
}
