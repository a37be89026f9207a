"""The copies of Micro that SDKs ship. Each file says how one differs from upstream's."""
