package api

import (
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// HostImport is the hosts of a file, and the parts of it that were not used.
type HostImport struct {
	List[Host]
	Ignored []inventory.Ignored `json:"ignored"`
}

// HostChange is one field, role or label, written as in a sheet. Old is null for what is added, and New for what is removed.
type HostChange struct {
	Field inventory.Field `json:"field"`
	Old   *string         `json:"old"`
	New   *string         `json:"new"`
}

type adoption struct {
	Nodes []string `json:"nodes"`
}

func importedOf(imported hosts.Imported) Host {
	h := hostOf(imported.View)
	h.Effect, h.DeletedPods = imported.Effect, each(imported.Deletions, victimOf)
	if imported.Effect == hosts.Updated {
		h.Changes = each(imported.Changes(), hostChangeOf)
	}
	h.NodeChanges = each(imported.NodeChanges, hostChangeOf)
	return h
}

func hostChangeOf(c inventory.Change) HostChange {
	return HostChange{c.Field, orNull(c.Old), orNull(c.New)}
}

func (a *API) importHosts(r request, file upload) (HostImport, error) {
	return importOf(a.Hosts.Import(r.ctx(), r.caller(), hosts.ImportRequest{Content: file, Consent: r.deletePods}))
}

func (a *API) previewImport(r request, file upload) (HostImport, error) {
	return importOf(a.Hosts.Import(r.ctx(), r.caller(), hosts.ImportRequest{Content: file, DryRun: true}))
}

func importOf(result hosts.ImportResult, err error) (HostImport, error) {
	if err != nil {
		return HostImport{}, err
	}
	return HostImport{wholeList(result.Hosts, importedOf), each(result.Ignored, same)}, nil
}

func (a *API) adoptNodes(r request, body adoption) (List[Host], error) {
	adopted, err := a.Hosts.Adopt(r.ctx(), r.caller(), body.Nodes)
	if err != nil {
		return List[Host]{}, err
	}
	return wholeList(adopted, importedOf), nil
}
