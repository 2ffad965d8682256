"""Plain torch modules. A network is a sequence of layers, so any run of them is a network too."""
