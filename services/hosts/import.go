package hosts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// etcd takes 128 writes and 1.5 MiB a transaction.
const (
	hostsPerBatch  = 100
	labelsPerBatch = 1000
)

// Effect is what an import does to one host.
type Effect string

// The effects. An import deletes nothing.
const (
	Created   Effect = "created"
	Updated   Effect = "updated"
	Unchanged Effect = "unchanged"
)

// Imported is one host of an import.
type Imported struct {
	View
	Effect Effect
	// Before is the host as it was, and empty for a new one.
	Before inventory.Spec
	// NodeChanges are the labels that its Node has, and loses or gets another value for, beyond what Changes shows.
	NodeChanges []inventory.Change
	// Deletions are the pods that Kubernetes deletes once the host's labels are on its Node.
	Deletions []nodes.PodDeletion
}

// Changes lists each field that the import changes, from old to new.
func (i Imported) Changes() []inventory.Change { return inventory.Changes(i.Before, i.Spec) }

// ImportResult is what an import did, or would do.
type ImportResult struct {
	Hosts   []Imported
	Ignored []inventory.Ignored
}

// Count is the number of hosts with an effect.
func (r ImportResult) Count(effect Effect) (count int) {
	for _, host := range r.Hosts {
		if host.Effect == effect {
			count++
		}
	}
	return count
}

// Deletions are the pods that are deleted, on all hosts.
func (r ImportResult) Deletions() (deletions []nodes.PodDeletion) {
	for _, host := range r.Hosts {
		deletions = append(deletions, host.Deletions...)
	}
	return deletions
}

// Digest identifies the changes.
func (r ImportResult) Digest() string {
	digest := sha256.New()
	for _, host := range r.Hosts {
		_, _ = fmt.Fprintln(digest, host.Name, host.Effect, host.Changes(), host.NodeChanges)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// ImportRequest asks to add and update a file's hosts.
type ImportRequest struct {
	Content []byte
	// DryRun only says what the import would do.
	DryRun bool
	// Previewed, unless empty, is the Digest of the preview that the person has seen. The import then makes no other changes.
	Previewed string
	// Consent is for the pods that Kubernetes deletes once the hosts' labels are on their Nodes.
	Consent rules.Consent
}

var importChange = audit.Change{Action: "import-hosts", Target: "hosts"}

// AuthorizeImport checks the caller's permission and records a refusal, so that a file need not be read to be refused.
func (s *Service) AuthorizeImport(ctx context.Context, caller access.Caller) error {
	return s.operations.Authorize(ctx, caller, access.ManageHosts, importChange)
}

// Import adds and updates a file's hosts, all or none. With a refusal for lack of consent it also returns what it would do.
func (s *Service) Import(ctx context.Context, caller access.Caller, request ImportRequest) (ImportResult, error) {
	if err := s.AuthorizeImport(ctx, caller); err != nil {
		return ImportResult{}, err
	}
	file, err := inventory.Parse(ctx, request.Content)
	if err != nil {
		return ImportResult{}, err
	}
	result := ImportResult{Ignored: file.Ignored}
	var judged *snapshot
	judge := func(snap *snapshot) (err error) {
		if snap == judged {
			return nil
		}
		judged = snap
		if result.Hosts, err = s.merge(ctx, snap, file.Entries); err != nil || request.DryRun {
			return err
		}
		return s.checkImport(caller, request, result)
	}
	if err := judge(s.snapshot()); err != nil || request.DryRun {
		return result, err
	}
	change := importChange
	change.Detail = phrase.Count(len(file.Entries), "host") + "."
	err = s.operations.Do(ctx, caller, access.ManageHosts, change, func(ctx context.Context) error {
		return s.transact(ctx, func(t *transaction) error {
			if err := judge(t.snapshot); err != nil {
				return err
			}
			return t.stageAndCommit(ctx, result.Hosts)
		})
	})
	return result, err
}

func (s *Service) checkImport(caller access.Caller, request ImportRequest, result ImportResult) error {
	// The second of two clicks finds nothing left to change.
	changesAny := result.Count(Unchanged) < len(result.Hosts)
	if request.Previewed != "" && changesAny && result.Digest() != request.Previewed {
		return fault.New(fault.NeedsConsent, "needs-confirmation",
			"The file or some of its hosts were changed after the preview, so the import would now do something else. Look at it again. Nothing was changed.")
	}
	return s.nodes.CheckDeletions(caller, result.Deletions(), request.Consent)
}

// merge lays entries over the inventory. Addresses are checked in the result, so two hosts may swap theirs.
func (s *Service) merge(ctx context.Context, snap *snapshot, entries []inventory.Entry) ([]Imported, error) {
	entries = slices.Clone(entries)
	result := make([]Imported, len(entries))
	firstLines := map[string]int{}
	owners := snap.addresses()
	created := 0
	for i := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		entry := &entries[i]
		name := inventory.NormalName(entry.Name)
		h := cmp.Or(snap.host(name), &Host{})
		spec, err := entry.ApplyTo(h.Spec)
		if first, twice := firstLines[name]; !twice {
			firstLines[name] = entry.Line
		} else if err == nil {
			err = inventory.Invalid("The name %s is on line %d too.", name, first)
		}
		entry.Err = cmp.Or(entry.Err, err)
		delete(owners, h.InternalIP)
		delete(owners, h.ExternalIP)
		var unknownPods error
		switch {
		case h.ID == "":
			result[i], unknownPods = s.imported(snap, h, spec, Created)
			created++
		case spec.Equal(h.Spec):
			result[i] = Imported{View: s.view(snap, h), Effect: Unchanged, Before: h.Spec}
		default:
			result[i], unknownPods = s.imported(snap, h, spec, Updated)
		}
		if unknownPods != nil {
			return nil, unknownPods
		}
	}
	for i := range entries {
		if entries[i].Err == nil {
			entries[i].Err = checkFree(result[i].Spec, owners)
		}
		for _, address := range result[i].Addresses() {
			owners[address] = cmp.Or(owners[address], result[i].Name)
		}
	}
	if len(snap.hosts)+created > inventory.MaxHosts {
		return nil, inventory.ErrTooMany
	}
	if err := inventory.Refusal(entries); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *Service) imported(snap *snapshot, stored *Host, spec inventory.Spec, effect Effect) (result Imported, err error) {
	saved := stored.withSpec(spec)
	result = Imported{View: s.view(snap, saved), Effect: effect, Before: stored.Spec}
	if node, edit := s.nodeEditOf(snap, saved); len(edit.Labels) > 0 {
		result.Deletions, err = s.nodes.PodDeletions([]string{node}, edit)
		result.NodeChanges = overwrittenLabels(s.model.Node(node), edit.Labels, nodeLabels(stored.Spec))
	}
	return result, err
}

// overwrittenLabels lists the labels of a Node that a patch changes, and that didn't come from its host.
func overwrittenLabels(node *cluster.Node, patch nodes.LabelPatch, fromHost labels.Set) []inventory.Change {
	if node == nil {
		return nil
	}
	before, after := inventory.Spec{Labels: labels.Set{}}, inventory.Spec{Labels: labels.Set{}}
	for key, value := range patch {
		old, onNode := node.Labels[key]
		if !onNode || fromHost.Has(key) && fromHost[key] == old {
			continue
		}
		before.Labels[key] = old
		if value != nil {
			after.Labels[key] = *value
		}
	}
	return inventory.Changes(before, after)
}

// stageAndCommit writes the hosts where no reader looks, then makes them all count with one write of the head.
func (t *transaction) stageAndCommit(ctx context.Context, result []Imported) error {
	changed := lo.Reject(result, func(i Imported, _ int) bool { return i.Effect == Unchanged })
	if len(changed) == 0 {
		return nil
	}
	if err := t.deleteAbandoned(ctx); err != nil {
		return err
	}
	id := store.NewID(t.service.config.Clock.Now())
	var batch []store.TxnOp
	labelCount := 0
	for i, next := range changed {
		current := t.host(next.Name)
		batch = append(batch, t.service.records.Put(next.Name, record{Host: current, Staged: next.Host, Import: id}))
		labelCount += len(next.Labels)
		if current != nil {
			labelCount += len(current.Labels)
		}
		if len(batch) == hostsPerBatch || labelCount > labelsPerBatch || i == len(changed)-1 {
			if err := t.commit(ctx, batch...); err != nil {
				return err
			}
			batch, labelCount = nil, 0
		}
	}
	t.next.Imports = append(sets.List(t.imports), id)
	return t.commit(ctx)
}

func (t *transaction) deleteAbandoned(ctx context.Context) error {
	for names := range slices.Chunk(t.abandoned, hostsPerBatch) {
		var ops []store.TxnOp
		for _, name := range names {
			ops = append(ops, t.service.records.Delete(name))
		}
		if err := t.commit(ctx, ops...); err != nil {
			return err
		}
	}
	return nil
}
