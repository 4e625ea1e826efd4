package term

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	eraseLine = "\r\x1b[K"
	// spinnerDelay keeps quick steps from flickering.
	spinnerDelay = 400 * time.Millisecond
	spinnerTick  = 100 * time.Millisecond
)

var spinnerFrames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Progress reports what a run is doing: lines that stay, and on a terminal a
// spinner under them. It is safe for concurrent use, and a nil one is silent.
type Progress struct {
	prefix string
	*screen
}

type screen struct {
	mu       sync.Mutex
	out      io.Writer
	painter  Painter
	animated bool
	wait     *wait
	spinning bool // the spinner is on the screen
	midLine  bool // streamed text has not ended its line
	held     int  // how many callers have asked for no spinner
}

type wait struct {
	what  string
	since time.Time
}

// NewProgress returns a Progress that writes to out.
func NewProgress(out io.Writer) *Progress {
	return &Progress{screen: &screen{out: out, painter: PainterFor(out), animated: animated(out)}}
}

// Named returns a Progress on the same screen whose lines start with a name.
func (p *Progress) Named(name string) *Progress {
	if p == nil {
		return nil
	}
	return &Progress{prefix: p.prefix + "[" + OneLine(name, 40) + "] ", screen: p.screen}
}

// Line prints a message, cleaned.
func (p *Progress) Line(tone Tone, format string, args ...any) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	fmt.Fprintln(p.out, p.prefix+p.painter.Paint(tone, Clean(fmt.Sprintf(format, args...))))
}

// Detail prints an indented step, such as a tool call, cut to one line.
func (p *Progress) Detail(tone Tone, text string) {
	if p != nil && strings.TrimSpace(text) != "" {
		p.Line(tone, "  %s", OneLine(text, Width(p.out)-len(p.prefix)-3))
	}
}

// Stream writes a piece of a model's text to w, which may share the screen.
func (p *Progress) Stream(w io.Writer, text string) {
	text = Clean(text)
	if p == nil || text == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spinning {
		p.clear()
	}
	fmt.Fprint(w, text)
	p.midLine = IsTerminal(w) && !strings.HasSuffix(text, "\n")
}

// Wait shows a spinner and the elapsed time until done is called.
func (p *Progress) Wait(what string) (done func()) {
	if p == nil || !p.animated {
		return func() {}
	}
	mine := &wait{what: p.prefix + what, since: time.Now()}
	p.mu.Lock()
	p.wait = mine
	p.mu.Unlock()

	quit := make(chan struct{})
	go p.spin(mine, quit)
	return sync.OnceFunc(func() {
		close(quit)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.wait == mine {
			p.wait = nil
			p.clear()
		}
	})
}

// Hold keeps the spinner off the screen, as while asking a question, until release is called.
func (p *Progress) Hold() (release func()) {
	if p == nil {
		return func() {}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held++
	p.clear()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.held--
	}
}

func (s *screen) spin(mine *wait, quit <-chan struct{}) {
	ticker := time.NewTicker(spinnerTick)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-quit:
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		if elapsed := time.Since(mine.since); s.wait == mine && s.held == 0 && !s.midLine && elapsed > spinnerDelay {
			line := fmt.Sprintf("%c %s %s", spinnerFrames[frame%len(spinnerFrames)], OneLine(mine.what, Width(s.out)-14), elapsed.Round(time.Second))
			fmt.Fprint(s.out, eraseLine+s.painter.Paint(Faint, line))
			s.spinning = true
		}
		s.mu.Unlock()
	}
}

// clear leaves the cursor at the start of an empty line.
func (s *screen) clear() {
	if s.spinning {
		fmt.Fprint(s.out, eraseLine)
	}
	if s.midLine {
		fmt.Fprintln(s.out)
	}
	s.spinning, s.midLine = false, false
}
