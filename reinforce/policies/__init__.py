"""Networks and the policy built on them."""
