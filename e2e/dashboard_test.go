package e2e

import (
	"testing"

	"github.com/fixpoint/fixpoint/internal/verdict"
)

func TestPagesToShare(t *testing.T) {
	p := newFolder(t, files{"notes": "old\n"})
	run := p.goal("--agent", "echo '<new>' > notes", "--check", "grep -q new notes").ends(verdict.Converged, 1)
	p.run("show", run.ID, "--html").exits(0).says("<!doctype html>", "Converged", "Changes in round 1", "&lt;new&gt;")
	p.run("report", "--html").exits(0).says("<!doctype html>", "1 converged")
	p.run("report", "--html", "--json").exits(2).says("not both")
}
