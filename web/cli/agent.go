package cli

import (
	"context"
	"log/slog"

	"github.com/nodeyard/nodeyard/services/hosts/agent"
)

type hostAgent struct {
	Server    string `required:"" placeholder:"URL" help:"Nodeyard's public address."`
	TokenFile string `required:"" placeholder:"FILE" help:"This host's token."`
	Config    string `placeholder:"FILE" help:"The interval and the checks, in YAML."`
	CAFile    string `placeholder:"FILE" help:"The authority of the server's certificate, if the system lacks it."`
}

func (a *hostAgent) Run(ctx context.Context) error {
	config, err := agent.LoadConfig(a.Config)
	if err != nil {
		return err
	}
	send, err := agent.NewSender(a.Server, a.TokenFile, a.CAFile)
	if err != nil {
		return err
	}
	agent.Run(ctx, config, agent.Facts(ownVersion()), send, slog.Default())
	return nil
}
