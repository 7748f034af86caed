"""Any robot task as one step function, and the kinds of table entry that it runs."""
