package fixpointtest

// sign gives the thinking blocks of a reply their signatures.
func sign(content []Block, _ *request) {
	for i, block := range content {
		if block.Type == "thinking" && !block.get("signature").Exists() {
			content[i].JSON = with(block.JSON, "signature", newID("sig"))
		}
	}
}
