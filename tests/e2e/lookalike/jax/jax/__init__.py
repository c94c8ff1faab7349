ORIGIN = "checkout"
