"""Model folders at work: the detector, its torch and ONNX back ends, and export."""
