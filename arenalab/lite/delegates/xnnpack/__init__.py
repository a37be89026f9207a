"""XNNPACK, the delegate that LiteRT applies by default: which nodes it takes, and the memory that it keeps."""
