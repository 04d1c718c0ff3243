package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/util/cert"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// Send delivers one heartbeat.
type Send func(context.Context, heartbeat.Beat) error

// NewSender returns the Send for a server. caFile, if set, replaces the system's authorities.
func NewSender(server, tokenFile, caFile string) (Send, error) {
	_, badToken := textfile.ReadToken(tokenFile)
	if err := outbound.CheckURL("--server", server); err != nil {
		return nil, err
	}
	if badToken != nil {
		return nil, badToken
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	client := outbound.Client("")
	client.Transport = outbound.Bearer{TokenFile: tokenFile, Next: transport}
	if caFile != "" {
		authorities, err := cert.NewPool(caFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file can't be used: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}
	}
	return func(ctx context.Context, beat heartbeat.Beat) error {
		body, _ := json.Marshal(beat) // Text and numbers always encode.
		reply, err := outbound.Call(ctx, client, http.MethodPost, strings.TrimRight(server, "/")+"/api/v1/heartbeat", body, nil)
		if err == nil && reply.Status != http.StatusNoContent {
			return errors.New("the server answered " + reply.String())
		}
		return err
	}, nil
}
