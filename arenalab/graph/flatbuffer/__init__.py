"""Reading, writing and patching the bytes of a `.tflite` file."""
