"""Word order: how a translation's order relates to its source's and its reference's."""
