package fixpoint_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fixpoint/fixpoint"
	fake "github.com/fixpoint/fixpoint/fixpointtest"
)

// refusing is an API that refuses each request holding some text, and else plays the replies.
func refusing(text, complaint string, replies ...fake.Reply) fake.Reply {
	return fake.Func(func(r fake.Request) fake.Reply {
		if strings.Contains(r.Body, text) {
			return fake.Error(400, complaint)
		}
		if len(replies) == 0 {
			return done
		}
		next := replies[0]
		replies = replies[1:]
		return next
	}).Forever()
}

func refusedRun(t *testing.T, runner *fixpoint.Runner, prompt string, opts ...fixpoint.RunOption) *fixpoint.Result {
	t.Helper()
	result, err := runner.Run(t.Context(), prompt, opts...)
	if _, ok := errors.AsType[*anthropic.Error](err); !ok {
		t.Fatalf("Run(%q) ended with %v, want the API's error", prompt, err)
	}
	return result
}

var brokenPDF = fixpoint.WithAttachments(fixpoint.Document([]byte("%PDF-broken")))

func TestConversationGoesOnAfterARefusal(t *testing.T) {
	thinkingCall := fake.Blocks(fake.Thinking("hm"), call("t"))
	for name, c := range map[string]struct {
		refused, complaint string
		attach             fixpoint.RunOption
		replies            []fake.Reply
		next               string
		kept               []string
	}{
		"attachment, named":             {"application/pdf", "messages.0.content.0.pdf.source: not valid", brokenPDF, nil, "again", []string{"first", "again"}},
		"attachment, not named":         {"application/pdf", "invalid request", brokenPDF, nil, "again", []string{"first", "again"}},
		"attachment, with no new words": {"application/pdf", "invalid request", brokenPDF, nil, "", []string{"first"}},
		"prompt":                        {"first", "prompt is too long: 9 tokens > 8 maximum", nil, nil, "again", []string{"again"}},
		"result":                        {"findings", "blocked", nil, []fake.Reply{thinkingCall}, "again", []string{"first", "again", "hm"}},
		"result, with no new words":     {"findings", "prompt is too long", nil, []fake.Reply{thinkingCall}, "", []string{"first", "hm"}},
	} {
		for _, durable := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", durable ", durable), func(t *testing.T) {
				runner, server := script(t, tools{returning("t", "findings", nil)}, refusing(c.refused, c.complaint, append(c.replies, fake.Blocks(fake.Thinking("so"), done))...))
				continuing := func(r *fixpoint.Result) fixpoint.RunOption { return reloaded(t, r.Conversation) }
				if durable {
					runner.Store = openStore(t, storePath(t))
					continuing = func(r *fixpoint.Result) fixpoint.RunOption { return fixpoint.WithRunID(r.RunID) }
				}
				result := run(t, nil, runner, c.next, continuing(refusedRun(t, runner, "first", c.attach)))
				contains(t, last(server).Body, append(c.kept, "because the API refused it")...)

				before := len(server.Requests())
				run(t, nil, runner, "and more", continuing(result))
				equal(t, "requests after the mending", len(server.Requests())-before, 1)
			})
		}
	}
}

func TestRefusalForAnotherReasonLosesNothing(t *testing.T) {
	runner, server := script(t, nil, fake.Error(400, "Your credit balance is too low").Times(4), done)
	result := refusedRun(t, runner, "first", brokenPDF)
	result = refusedRun(t, runner, "second", fixpoint.WithConversation(result.Conversation))
	run(t, nil, runner, "", fixpoint.WithConversation(result.Conversation))
	contains(t, last(server).Body, "first", "second", "application/pdf")
}

func TestRepeatedPromptIsNotAnsweredWithoutItsAttachment(t *testing.T) {
	for _, complaint := range []string{"The PDF specified was not valid.", "messages.0: invalid"} {
		runner, _ := script(t, nil, refusing("application/pdf", complaint))
		runner.Store = openStore(t, storePath(t))
		for range 3 {
			refusedRun(t, runner, "read it", brokenPDF, fixpoint.WithRunID("job"))
		}
	}
}

func TestRefusedAttachmentSparesTheResultsMedia(t *testing.T) {
	runner, server := script(t, tools{returning("t", fixpoint.Image(blankPNG(1, 1)), nil)}, refusing("application/pdf", "The PDF is not valid", call("t")))
	result := refusedRun(t, runner, "read it", brokenPDF, fixpoint.WithConversation(run(t, nil, runner, "go").Conversation))
	run(t, nil, runner, "never mind", fixpoint.WithConversation(result.Conversation))
	contains(t, last(server).Body, "image/png")
}

func TestRefusedSystemPromptIsNotKept(t *testing.T) {
	runner, server := script(t, nil, refusing("forbidden", "system: blocked"))
	runner.System = "forbidden"
	result := refusedRun(t, runner, "go")
	runner.System = "allowed"
	run(t, nil, runner, "", reloaded(t, result.Conversation))
	equal(t, "system and prompt", last(server).System+" "+last(server).Prompt(), "allowed go")
}

func TestImportedHistoryThatIsRefusedGoesOn(t *testing.T) {
	imported := func(block anthropic.ContentBlockParamUnion) fixpoint.RunOption {
		conversation, err := fixpoint.NewConversation([]anthropic.MessageParam{
			anthropic.NewUserMessage(block, anthropic.NewTextBlock("first")),
			anthropic.NewAssistantMessage(anthropic.NewToolUseBlock("toolu_1", map[string]int{"n": 7}, "t")),
			anthropic.NewUserMessage(anthropic.NewToolResultBlock("toolu_1", "findings", false)),
		})
		must(t, err)
		return fixpoint.WithConversation(conversation)
	}
	runner, server := scriptWith(t, fake.Config{AllowRefusals: true}, nil, done.Forever())
	run(t, nil, runner, "go", imported(anthropic.NewImageBlockBase64("image/png", "AAAA")))
	contains(t, last(server).Body, "first", "findings", "was removed")

	unknown := anthropic.NewTextBlock("odd")
	unknown.OfText.SetExtraFields(map[string]any{"unheard_of": 1})
	run(t, nil, runner, "", fixpoint.WithConversation(refusedRun(t, runner, "go", imported(unknown)).Conversation))
	contains(t, last(server).Body, "odd", "first", `{\"n\":7}`, "findings", "go")
}
