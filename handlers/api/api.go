// Package api serves the JSON routes and the websockets. Its types are the
// public contract, kept apart from what the services store.
package api

import (
	"context"

	"github.com/labstack/echo/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

// API holds the API's handlers. They read through Query alone, so the other services appear only with their changes.
type API struct {
	Query   *query.Service
	Fleet   *query.Fleet
	Site    route.Site
	Sockets *Sockets

	Nodes interface {
		Cordon(ctx context.Context, caller access.Caller, name, reason string) error
		Uncordon(ctx context.Context, caller access.Caller, name, reason string) error
		MarkOutOfService(ctx context.Context, caller access.Caller, name, typed, reason string) error
		ReturnToService(ctx context.Context, caller access.Caller, name, reason string) error
		Edit(ctx context.Context, caller access.Caller, name string, edit nodes.Edit, consent rules.Consent) error
		ReplaceLabels(ctx context.Context, caller access.Caller, name string, wanted nodes.LabelPatch, consent rules.Consent) error
		ReplaceTaints(ctx context.Context, caller access.Caller, name string, wanted []corev1.Taint, consent rules.Consent) error
		ApplyBulk(ctx context.Context, caller access.Caller, bulk nodes.Bulk) ([]nodes.Result, error)
	}
	Drains interface {
		Start(ctx context.Context, caller access.Caller, request drain.Request) (*drain.Drain, error)
		Cancel(ctx context.Context, caller access.Caller, id string) (*drain.Drain, error)
		Resume(ctx context.Context, caller access.Caller, id string) (*drain.Drain, error)
		EvictProtected(ctx context.Context, caller access.Caller, id string, pods []types.UID) (*drain.Drain, error)
		Evict(ctx context.Context, caller access.Caller, node string, eviction drain.Eviction) error
	}
	Maintenances interface {
		Start(ctx context.Context, caller access.Caller, request maintenance.Request) (*maintenance.Maintenance, error)
		Do(ctx context.Context, caller access.Caller, id string, order maintenance.Order) (*maintenance.Maintenance, error)
		ClearMarks(ctx context.Context, caller access.Caller, id, reason string) error
	}
	Disruptions interface {
		ForgetMember(ctx context.Context, caller access.Caller, name, reason string) error
	}
	Hosts interface {
		Create(ctx context.Context, caller access.Caller, draft inventory.Draft, consent rules.Consent) error
		Update(ctx context.Context, caller access.Caller, name string, patch hosts.Patch) error
		Delete(ctx context.Context, caller access.Caller, name string) error
		Import(ctx context.Context, caller access.Caller, request hosts.ImportRequest) (hosts.ImportResult, error)
		Adopt(ctx context.Context, caller access.Caller, nodes []string) ([]hosts.Imported, error)
		TakeDown(ctx context.Context, caller access.Caller, name string, request hosts.TransitionRequest) error
		BringUp(ctx context.Context, caller access.Caller, name string, request hosts.TransitionRequest) error
		ResumeTransition(ctx context.Context, caller access.Caller, name string) error
		CancelTransition(ctx context.Context, caller access.Caller, name string) error
		IssueToken(ctx context.Context, caller access.Caller, name string) (string, error)
		RevokeToken(ctx context.Context, caller access.Caller, name string) error
		RecordHeartbeat(ctx context.Context, host *hosts.Host, beat heartbeat.Beat) error
	}
	Onboard interface {
		Start(ctx context.Context, caller access.Caller, host string, request onboard.Request) (onboard.Onboarding, error)
		Approve(ctx context.Context, caller access.Caller, host string) error
		Cancel(ctx context.Context, caller access.Caller, host string) error
		ForgetKey(ctx context.Context, caller access.Caller, host string) error
	}
	Embeds interface {
		Create(ctx context.Context, caller access.Caller, request embeds.Request) (embeds.Link, error)
		Revoke(ctx context.Context, caller access.Caller, id string) error
	}
}

// request is what a handler gets of an HTTP request, beside its body.
type request struct {
	echo.Context
	// deletePods is the consent of an operation that is marked as deletingPods.
	deletePods rules.Consent
}

func (r request) ctx() context.Context  { return r.Request().Context() }
func (r request) caller() access.Caller { return auth.Caller(r.Context) }
func (r request) name() string          { return r.Param("name") }
func (r request) id() string            { return r.Param("id") }

// setLocation names the resource that a request has created.
func (a *API) setLocation(r request, path string) {
	r.Response().Header().Set(echo.HeaderLocation, a.Site.BaseOf(r.Request())+prefix+path)
}
