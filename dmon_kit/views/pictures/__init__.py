"""Documents as pictures: the argument's graph, a page of texts beside their graphs, and an outline."""
