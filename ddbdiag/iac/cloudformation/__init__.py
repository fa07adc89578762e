"""CloudFormation, and the tools that write its templates."""
