package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/nodeyard/nodeyard/web"
)

type serve struct{ web.Config }

// AfterApply is kong's hook, from which a flag that was given can be told from its default.
func (s *serve) AfterApply(parsed *kong.Context) error {
	isScopes := func(given *kong.Path) bool { return given.Flag != nil && given.Flag.Name == "oidc-scopes" }
	scopesGiven := slices.ContainsFunc(parsed.Path, isScopes) || os.Getenv("NODEYARD_OIDC_SCOPES") != ""
	s.OIDC.GroupsScopeOptional = !scopesGiven
	return nil
}

func (s *serve) Run(ctx context.Context) error {
	listener, err := web.Listen(ctx, s.Config)
	if err != nil {
		return err
	}
	server, err := web.New(ctx, listener)
	if err != nil {
		return err
	}
	return announceAndServe(ctx, server, listener)
}

func announceAndServe(ctx context.Context, server *web.Server, listener *web.Listener) error {
	fmt.Println(server.Announcement())
	if link := listener.SignInLink(); link != "" {
		fmt.Printf("Sign in as admin: %s\n", link)
	}
	return server.Serve(ctx)
}
