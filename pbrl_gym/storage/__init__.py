"""The model file, and the migrations of its earlier versions."""
