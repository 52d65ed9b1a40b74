"""What an encoder captured: probes, reconstructions and its vectors."""
