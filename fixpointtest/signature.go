package fixpointtest

import (
	"slices"
	"strings"
)

// A signature is signaturePrefix and three hashes, joined by dots: of the prompt
// before the block, of the thinking block before it, and of those two and the
// block's text. It holds no secret, so any server can check any other's.
const signaturePrefix = "fixpointtest."

// A chain follows a prompt as signatures see it. Thinking blocks are kept out of
// the prefix and linked to each other, so that the oldest, the newest or all of
// them can be left out, but not one between two others.
type chain struct {
	setup    string // hash of the tools and the system prompt
	prefix   string
	previous string // seal of the last thinking block
	deferred map[string]string
}

func (c *chain) add(p part) {
	switch {
	case p.isDeferred():
		if c.deferred == nil {
			c.deferred = map[string]string{}
		}
		c.deferred[p.Name] = p.meaning()
	case p.message < 0:
		c.setup = digest(c.setup, p.meaning())
		c.prefix = c.setup
	case p.isSummary():
		c.prefix, c.previous = digest(c.setup, p.Text), ""
	case p.Type == "fallback":
		// What the refusing model wrote is dropped in part, so nothing binds to it.
		c.prefix, c.previous = c.setup, ""
	case p.isBlank():
	default:
		c.prefix = digest(c.prefix, p.meaning(), c.deferred[p.Name])
	}
}

func signatureField(block Block) string {
	if block.Type == "redacted_thinking" {
		return "data"
	}
	return "signature"
}

// sign gives the thinking blocks of a reply their signatures.
func sign(content []Block, r *request) {
	if !slices.ContainsFunc(content, Block.isThinking) {
		return
	}
	c, _ := r.followThinking() // a lenient server signs after a bad block too
	for i, block := range content {
		if field := signatureField(block); !block.isThinking() {
			c.add(part{Block: block, role: "assistant"})
		} else if !block.get(field).Exists() {
			seal := digest(c.prefix, c.previous, block.Text)
			content[i].JSON = with(block.JSON, field, signaturePrefix+c.prefix+"."+c.previous+"."+seal)
			c.previous = seal
		}
	}
}

func checkSignatures(r *request) *apiError {
	if !slices.ContainsFunc(r.parts(), part.isThinking) {
		return nil
	}
	_, err := r.followThinking()
	return err
}

// followThinking checks each thinking block against the prompt before it, and
// notes those that the request allows to be dropped. Signatures that were not
// made here cannot be checked, and pass.
func (r *request) followThinking() (c chain, err *apiError) {
	drops := r.top["thinking"].Get("block_binding.prefix_mismatch_behavior").Str == "drop_block"
	binds := r.model.has(checksPrefix)
	previousMessage := -1
	r.dropped = nil
	for _, p := range r.readParts() {
		// Turns that are kept after on-demand compaction were signed before it.
		binds = binds && (!p.isSummary() || p.get("signature").Str == "")
		if !p.isThinking() {
			c.add(p)
			continue
		}
		signature := p.get(signatureField(p.Block)).Str
		hashes, ours := strings.CutPrefix(signature, signaturePrefix)
		prefix, rest, _ := strings.Cut(hashes, ".")
		previous, seal, _ := strings.Cut(rest, ".")
		linked := c.previous == "" || previous == c.previous
		switch {
		case signature == "":
			return c, invalid("%s: Invalid `signature` in `%s` block", p.path, p.Type)
		case !ours:
		case seal != digest(prefix, previous, p.Text), !linked && !binds && previousMessage == p.message:
			return c, invalid("%s: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. "+
				"These blocks must remain as they were in the original response.", p.path)
		case !binds || linked && prefix == c.prefix:
			c.previous, previousMessage = seal, p.message
		case drops:
			r.dropped = append(r.dropped, fields{"type": "thinking_dropped", "path": p.path, "reason": "prefix_binding_mismatch"})
		default:
			return c, invalid("%s: Invalid `signature` in `%s` block. The block is bound to a different conversation: "+
				"the system prompt, the tools or an earlier message has changed.", p.path, p.Type)
		}
	}
	return c, nil
}
