package cli

import (
	"bufio"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fixpoint/fixpoint/internal/term"
)

func (a *app) diffCommand() *cobra.Command {
	var round int
	cmd := &cobra.Command{
		Use:   "diff RUN",
		Short: "Print what a run changed, as a patch",
		Example: `  fixpoint diff 7k2m
  fixpoint diff 7k2m --round 2`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			engine, run, err := a.engineAndRun(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if !term.IsTerminal(a.stdout) {
				return engine.Diff(cmd.Context(), run, round, a.stdout)
			}
			patch, w := io.Pipe()
			defer patch.Close()
			go func() { w.CloseWithError(engine.Diff(cmd.Context(), run, round, w)) }()
			return paintPatch(a.stdout, patch)
		},
	}
	cmd.Flags().IntVar(&round, "round", 0, "only what this round changed")
	return cmd
}

// paintPatch colours a patch for a terminal, which the files' bytes must not drive.
func paintPatch(w io.Writer, patch io.Reader) error {
	lines := bufio.NewReader(patch)
	for {
		line, err := lines.ReadString('\n')
		if line != "" {
			if _, err := io.WriteString(w, paintPatchLine(term.PainterFor(w), strings.TrimSuffix(line, "\n"))+"\n"); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func paintPatchLine(painter term.Painter, line string) string {
	tone := term.Plain
	switch {
	case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
		tone = term.Bold
	case strings.HasPrefix(line, "+"):
		tone = term.Good
	case strings.HasPrefix(line, "-"):
		tone = term.Bad
	}
	return painter.Paint(tone, term.Clean(line))
}
