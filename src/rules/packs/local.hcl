# Providers whose objects live only in the state or on this machine, so that making one again is harmless.
provider "terraform" "null" "random" "tls" "time" "local" "archive" "external" "http" "cloudinit" "template" {
  repeatable = true
}
