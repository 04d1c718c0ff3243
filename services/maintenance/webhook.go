package maintenance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const gateTimeout = 10 * time.Second

// WebhookBody is the body of a call to the webhook.
type WebhookBody struct {
	Cluster     string `json:"cluster"`
	Maintenance string `json:"maintenance"`
	Node        string `json:"node"`
	Reason      string `json:"reason"`
	// IdempotencyKey is the same in every call for this node in this maintenance, until a person has finished work done again.
	IdempotencyKey string `json:"idempotencyKey"`
}

// checkStillSafe reads afresh that the node is still drained, and the guard still without objections.
func (s *Service) checkStillSafe(ctx context.Context, m *Maintenance, n Node) error {
	if n.Drain != "" {
		if _, err := s.drains.StillDrained(ctx, n.Drain); err != nil {
			return err
		}
	}
	objections, err := s.disruption.Recheck(ctx, m.guardRequest(n.Name))
	return cmp.Or(err, objections.Err())
}

// postWork calls the webhook, if the work is still safe.
func (s *Service) postWork(ctx context.Context, m *Maintenance, n Node) (outbound.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, m.returnTimeout())
	defer cancel()
	if err := s.checkStillSafe(ctx, m, n); err != nil {
		return outbound.Reply{}, err
	}
	if s.isFrozen(m) {
		return outbound.Reply{}, errFrozen
	}
	work := WebhookBody{Cluster: s.config.Cluster, Maintenance: m.ID, Node: n.Name, Reason: m.Reason, IdempotencyKey: m.ID + "/" + n.Name}
	if n.Work.Try > 0 {
		work.IdempotencyKey += fmt.Sprint("/", n.Work.Try+1)
	}
	body, _ := json.Marshal(work) // Text always encodes.
	reply, err := outbound.Call(ctx, s.client, http.MethodPost, s.config.WebhookURL, body, http.Header{"Idempotency-Key": {work.IdempotencyKey}})
	if err == nil && reply.Status != http.StatusOK && reply.Status != http.StatusAccepted {
		err = badAnswer(reply)
	}
	return reply, err
}

// getGateURL asks the gate URL. A redirect, or a refusal of Nodeyard itself, is an error and not a "not yet".
func (s *Service) getGateURL(ctx context.Context, m *Maintenance, n Node) (outbound.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	address, _ := url.Parse(s.config.GateURL) // The flag has been checked.
	query := address.Query()
	if !query.Has("cluster") {
		query.Set("cluster", s.config.Cluster)
	}
	query.Set("node", n.Name)
	query.Set("maintenance", m.ID)
	if n.Is(Queued) {
		query.Set("phase", "before")
	}
	address.RawQuery = query.Encode()
	reply, err := outbound.Call(ctx, s.client, http.MethodGet, address.String(), nil, nil)
	if reply.Status/100 == 3 || slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, reply.Status) {
		err = badAnswer(reply)
	}
	return reply, err
}

func badAnswer(reply outbound.Reply) error {
	return errors.New("it answered " + phrase.Clip(reply.String(), 200))
}
