package cli

import (
	"testing"

	"github.com/alecthomas/kong"

	"github.com/nodeyard/nodeyard/services/lab/contract"
)

func TestCommandsAndFlagsMatchTheirGoldenFile(t *testing.T) {
	parser, err := kong.New(&commands{}, parserOptions("XDG_DATA_HOME")...)
	if err != nil {
		t.Fatal(err)
	}
	contract.CheckGolden(t, "testdata/commands.txt", contract.FromCommands(parser.Model).Text())
}
