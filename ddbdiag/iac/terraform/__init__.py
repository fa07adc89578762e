"""Reading a Terraform plan, and turning it into the settings that each table would have. It asks AWS nothing."""
