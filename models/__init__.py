"""The networks, their training and their weights. Tensors in, tensors out."""
