// Package fixpointtest is a strict fake of the Claude Messages API, over real
// HTTP, for testing agents without a key or a network.
//
// A test scripts the model's replies and points its client at the server:
//
//	server := fixpointtest.NewServer(t,
//		fixpointtest.ToolUse("get_weather", `{"location": "Paris"}`),
//		fixpointtest.Text("It is sunny."),
//	)
//	runner := &fixpoint.Runner{Client: server.Client(), …}
//
// Each request takes the next [Reply], as JSON or as a stream, whichever it
// asked for. [Server.Requests] shows afterwards what was sent, and [Func] makes
// a reply depend on its request.
//
// The server refuses what the API refuses: an unanswered call, an empty text
// block, a bad schema, a field without its beta, edited history before a
// thinking block, and so on. A refused request uses up no reply and fails the
// test, as does a request past the end of the script. [Config] relaxes this.
//
// Faults are replies too: see [Error], [RateLimited], [Drop], [CutToolUse],
// [Reply.ErrorAfter], [Reply.StallAfter] and [Reply.Hold].
//
// Token counts are estimates, at four bytes a token. They follow the API's rules
// for prompt caching, so a test can tell whether caching works.
package fixpointtest
