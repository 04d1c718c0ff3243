package harness

import (
	"net/http"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// AwaitPolicy also waits for the policy to exist.
func (c Client) AwaitPolicy(name, what string, holds func(api.Policy) bool) api.Policy {
	c.T.Helper()
	var last Answer
	if !labtest.Soon(func() bool {
		last = c.Get("/api/v1/policies/" + name)
		return last.Status == http.StatusOK && holds(Decoded[api.Policy](last))
	}) {
		c.T.Fatalf("waiting until %s, the policy is %s", what, last.Body)
	}
	return Decoded[api.Policy](last)
}

// AwaitMaintenanceOf returns a policy's latest.
func (c Client) AwaitMaintenanceOf(policy string) Rolling {
	c.T.Helper()
	started := c.AwaitPolicy(policy, "it has started a maintenance", func(p api.Policy) bool { return len(p.Maintenances) > 0 })
	return Rolling{c, "/api/v1/maintenances/" + started.Maintenances[0]}
}
