"""What an account lets ddbdiag see, and whether it behaves as ddbdiag assumes."""
