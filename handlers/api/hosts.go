package api

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// Host is a machine of the inventory. Labels include the system's; CustomLabels are the ones that were entered.
type Host struct {
	Name         string            `json:"name"`
	InternalIP   string            `json:"internalIP"`
	ExternalIP   string            `json:"externalIP"`
	Roles        []inventory.Role  `json:"roles"`
	Labels       labels.Set        `json:"labels"`
	CustomLabels labels.Set        `json:"customLabels"`
	CPU          *int64            `json:"cpu"`
	Memory       *int64            `json:"memory"`
	Status       hosts.Status      `json:"status"`
	Healthy      *bool             `json:"healthy"`
	Reason       *string           `json:"reason"`
	Conditions   []hosts.Condition `json:"conditions"`
	Node         *string           `json:"node"`
	Facts        *heartbeat.Facts  `json:"facts"`
	HostKey      *string           `json:"hostKey"`
	Version      int64             `json:"version"`
	// LabelsNotOnNode are its labels and roles that its Node lacks, or has with another value.
	LabelsNotOnNode labels.Set `json:"labelsNotOnNode,omitempty"`
	// Move is its last down or up.
	Move *Move `json:"move"`
	// Effect is set in the answer to an import. So are Changes, for an updated host, and the pods that its labels remove.
	Effect      hosts.Effect `json:"effect,omitempty"`
	Changes     []HostChange `json:"changes,omitempty"`
	DeletedPods []Victim     `json:"deletedPods,omitempty"`
	// NodeChanges are the labels of its Node that the import overwrites or removes, and that the host didn't put there.
	NodeChanges []HostChange `json:"nodeChanges,omitempty"`
}

// Move is a transition: a down or an up.
type Move struct {
	Direction string                `json:"direction"`
	State     hosts.TransitionState `json:"state"`
	Message   string                `json:"message"`
	Drain     *string               `json:"drain"`
	// Restored is true while it is from a backup, and waits to be resumed.
	Restored bool `json:"restored"`
}

// HostPatch changes the fields that it has. A null label is removed.
type HostPatch struct {
	inventory.Draft
	Labels  nodes.LabelPatch `json:"labels"`
	Version *int64           `json:"version"`
}

func hostOf(v hosts.View) Host {
	health, reason := v.Health()
	h := Host{
		Name: v.Name, InternalIP: v.InternalIP, ExternalIP: v.ExternalIP, Roles: v.Roles, Labels: v.AllLabels(), CustomLabels: v.Labels,
		CPU: orNull(v.Size().CPU), Memory: orNull(v.Size().Memory), Status: v.Status(), Reason: orNull(reason),
		Conditions: each(v.Conditions(), same), HostKey: orNull(v.HostKey), Version: v.Version, LabelsNotOnNode: v.LabelsNotOnNode(),
	}
	if health != corev1.ConditionUnknown {
		h.Healthy = new(health == corev1.ConditionTrue)
	}
	if v.Node != nil {
		h.Node = &v.Node.Name
	}
	if v.Report != nil {
		h.Facts = &v.Report.Facts
	}
	if t := v.Transition; t.State != "" {
		h.Move = &Move{t.Direction(), t.State, t.Message, orNull(t.Drain), t.Restored}
	}
	return h
}

func (a *API) listHosts(r request) (List[Host], error) {
	found, err := a.Query.Hosts(r.caller(), params.Query[hosts.Query](r))
	if err != nil {
		return List[Host]{}, err
	}
	return pageOf(r, found, hostOf)
}

// hostSpecs returns the matching hosts as they were entered.
func (a *API) hostSpecs(r request) (List[inventory.Spec], error) {
	found, err := a.Query.Hosts(r.caller(), params.Query[hosts.Query](r))
	return wholeList(found, func(v hosts.View) inventory.Spec { return v.Spec }), err
}

func (a *API) exportHostsCSV(r request) (csvFile, error) {
	specs, err := a.hostSpecs(r)
	return csvFile{"hosts.csv", inventory.Sheet(specs.Items)}, err
}

func (a *API) exportHostsJSON(r request) (hostsFile, error) {
	specs, err := a.hostSpecs(r)
	return hostsFile{specs}, err
}

func (a *API) getHost(r request) (Host, error) { return a.hostNamed(r, r.name()) }

func (a *API) hostNamed(r request, name string) (Host, error) {
	host, err := a.Query.Host(r.caller(), name)
	if err != nil {
		return Host{}, err
	}
	return hostOf(host), nil
}

func (a *API) createHost(r request, draft inventory.Draft) (Host, error) {
	if err := a.Hosts.Create(r.ctx(), r.caller(), draft, r.deletePods); err != nil {
		return Host{}, err
	}
	return a.hostNamed(r, inventory.NormalName(draft.Name))
}

func (a *API) patchHost(r request, body HostPatch) (Host, error) {
	patch := hosts.Patch{Draft: body.Draft, SomeLabels: body.Labels, Version: body.Version, Consent: r.deletePods}
	if err := a.Hosts.Update(r.ctx(), r.caller(), r.name(), patch); err != nil {
		return Host{}, err
	}
	return a.getHost(r)
}

func (a *API) deleteHost(r request, _ noBody) (noContent, error) {
	return noContent{}, a.Hosts.Delete(r.ctx(), r.caller(), r.name())
}

func (a *API) takeHostDown(r request, body hosts.TransitionRequest) (Host, error) {
	body.TypedName = r.name() // A script has typed it into the address.
	if err := a.Hosts.TakeDown(r.ctx(), r.caller(), r.name(), body); err != nil {
		return Host{}, err
	}
	return a.getHost(r)
}

func (a *API) bringHostUp(r request, body hosts.TransitionRequest) (Host, error) {
	body.Consent = r.deletePods
	if err := a.Hosts.BringUp(r.ctx(), r.caller(), r.name(), body); err != nil {
		return Host{}, err
	}
	return a.getHost(r)
}

func (a *API) resumeTransition(r request, _ noBody) (Host, error) {
	if err := a.Hosts.ResumeTransition(r.ctx(), r.caller(), r.name()); err != nil {
		return Host{}, err
	}
	return a.getHost(r)
}

func (a *API) cancelTransition(r request, _ noBody) (Host, error) {
	if err := a.Hosts.CancelTransition(r.ctx(), r.caller(), r.name()); err != nil {
		return Host{}, err
	}
	return a.getHost(r)
}
