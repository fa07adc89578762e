"""The only reader of AWS. `fleet.collect` turns accounts and Regions into a snapshot."""
