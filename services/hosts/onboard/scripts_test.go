package onboard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestTheBuiltInScriptsPassShellcheck(t *testing.T) {
	if _, err := exec.LookPath("shellcheck"); err != nil {
		labtest.Missing(t, err)
	}
	recipes, err := LoadRecipes("")
	labtest.Must(t, err)
	scripts := []string{frame, surveyScript, markScript}
	for _, recipe := range recipes {
		for _, step := range recipe.Steps {
			scripts = append(scripts, step.Check, step.Run)
		}
	}
	for _, text := range scripts {
		check := exec.CommandContext(t.Context(), "shellcheck", "--shell=sh", "-")
		check.Stdin = strings.NewReader(text)
		if output, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s", output)
		}
	}
}

func TestAHostOfAnotherArchitectureNeedsItsOwnBuild(t *testing.T) {
	s, host := &Service{config: Config{BinariesDir: t.TempDir()}}, Survey{OS: "linux", Architecture: "s390x"}
	if _, err := s.agentBinary(host); err == nil || !strings.Contains(err.Error(), "nodeyard-linux-s390x") {
		t.Errorf("got %v", err)
	}
	supplied := filepath.Join(s.config.BinariesDir, "nodeyard-linux-s390x")
	labtest.Must(t, os.WriteFile(supplied, nil, 0o600))
	if path, err := s.agentBinary(host); path != supplied {
		t.Errorf("got %s, %v", path, err)
	}
}
