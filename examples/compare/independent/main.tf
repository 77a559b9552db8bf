# Nothing depends on anything, so only throttling can get in the way.

terraform {
  required_providers {
    sim = {
      source = "settle/sim"
    }
  }
}

resource "sim_parameter" "setting" {
  count = 30

  name  = "setting-${count.index}"
  value = "on"
}
