"""Everything around the networks at prediction time. No torch here, so ONNX models share all of it."""
