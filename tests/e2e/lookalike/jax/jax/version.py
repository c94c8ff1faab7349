_version = "@VERSION@"
