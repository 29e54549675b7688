"""Times rows, checks their results and reports them."""
