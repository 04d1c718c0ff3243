package policy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const readFilesEvery = time.Second

// Config holds the settings of policies.
type Config struct {
	Dir string `name:"policies-dir" group:"Maintenance" placeholder:"DIR" help:"Standing policies, *.yaml, which are read again when they change."`

	// OwnNames are the cluster's context and its name, and AllNames those of all of the server's clusters.
	OwnNames, AllNames []string `kong:"-"`
	IsHome             bool     `kong:"-"`
}

// Check refuses a folder that can't be read. A broken file in it stops no start, so that the last good version stays in force.
func (c Config) Check() error {
	if _, err := os.ReadDir(c.Dir); c.Dir != "" && err != nil {
		return fault.BadFlag("--policies-dir %s can't be read: %v.", c.Dir, errors.Unwrap(err))
	}
	return nil
}

// FileProblem is why a file, or with no name the folder, is not in force as it stands.
type FileProblem struct {
	File    string `json:"file"`
	Message string `json:"message"`
}

func (p FileProblem) String() string {
	if p.File == "" {
		return "The folder of policies can't be read: " + phrase.Sentence(p.Message)
	}
	return "The policy file " + p.File + " can't be used: " + phrase.Sentence(p.Message)
}

const problemsKey = "problems"

// FileProblems makes no request.
func (s *Service) FileProblems() []FileProblem {
	problems, _ := s.problemMirror.Get(problemsKey)
	return problems
}

// file is one as it was read. It has a problem in place of its text if that has failed.
type file struct{ name, text, problem string }

// readFiles gives one file with no name if the folder can't be read.
func readFiles(dir string) (files []file) {
	if dir == "" {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []file{{problem: err.Error()}}
	}
	for _, name := range textfile.YAMLFiles(entries) {
		text, err := textfile.Read(filepath.Join(dir, name))
		if err != nil {
			files = append(files, file{name: name, problem: err.Error()})
		} else {
			files = append(files, file{name: name, text: text})
		}
	}
	return files
}

// fileSync is what it takes for the store to match the files.
type fileSync struct {
	// specs are by file. They are those that are good, and for this cluster.
	specs    map[string]Spec
	remove   []Policy
	problems []FileProblem
}

// planSync keeps the policy of a file that is broken.
func (c Config) planSync(files []file, stored []Policy, check func(Spec) error) fileSync {
	wanted, broken := fileSync{specs: map[string]Spec{}}, sets.New[string]()
	isInForce := func(f file) bool {
		return slices.ContainsFunc(stored, func(p Policy) bool { return p.File != "" && (f.name == "" || p.File == f.name) })
	}
	// Of two files that give one name, the one that is in force keeps it.
	inForce, others := lo.FilterReject(files, func(f file, _ int) bool { return isInForce(f) })
	fileOf := map[string]string{}
	for _, f := range append(inForce, others...) {
		spec, isOwn, err := c.parse(f, fileOf, check)
		switch {
		case err == nil && isOwn:
			wanted.specs[f.name], fileOf[spec.Name] = spec, f.name
		case err != nil && (isOwn || c.IsHome || isInForce(f)):
			broken.Insert(f.name)
			wanted.problems = append(wanted.problems, FileProblem{f.name, phrase.Clip(err.Error(), 500)})
		}
	}
	wanted.remove = lo.Filter(stored, func(p Policy, _ int) bool {
		return p.File != "" && fileOf[p.Spec.Name] == "" && !broken.HasAny(p.File, "")
	})
	wanted.problems = lo.Subset(wanted.problems, 0, maxPolicies)
	return wanted
}

// parse checks a file only in the clusters that it is for. fileOf has the names that other files have taken.
func (c Config) parse(f file, fileOf map[string]string, check func(Spec) error) (spec Spec, isOwn bool, err error) {
	if f.problem != "" {
		return spec, false, errors.New(f.problem)
	}
	document, err := textfile.ParseBody(f.text, &spec)
	if err != nil {
		return spec, false, err
	}
	if len(spec.Clusters) > 0 && !lo.Some(spec.Clusters, c.AllNames) {
		return spec, false, document.Locate("clusters", fmt.Errorf("this server has none of these clusters; it has %s", phrase.List(c.AllNames, ", ")))
	}
	if isOwn = lo.Some(spec.Clusters, c.OwnNames) || len(spec.Clusters) == 0 && c.IsHome; !isOwn {
		return spec, false, nil
	}
	spec = spec.WithDefaults()
	switch err := check(spec); {
	case err != nil:
		return spec, true, document.Locate(fault.From(err).Field, err)
	case fileOf[spec.Name] != "":
		return spec, true, document.Locate("name", fmt.Errorf("the file %s has the policy %s too", fileOf[spec.Name], spec.Name))
	case len(fileOf) >= maxPolicies:
		return spec, true, fmt.Errorf("a cluster has at most %d policies", maxPolicies)
	}
	return spec, true, nil
}

// FileController stores the files' policies, so that all replicas show the same ones and the last good version outlasts a restart. It is for the elected replica.
func (s *Service) FileController() controller.Controller {
	return controller.Controller{
		Name: "policy files", Resync: readFilesEvery, Keys: func() []string { return []string{"all"} },
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &fileReconciler{Service: s, work: work} },
	}
}

type fileReconciler struct {
	*Service
	work *controller.Work
	// lastRead are the files at the last reconcile, and isStored is set once the store matches them.
	lastRead []file
	isStored bool
}

// Reconcile acts only on files that two reads have found the same, since an editor or a kubelet may be writing one.
func (r *fileReconciler) Reconcile(ctx context.Context, _ string) (time.Duration, error) {
	files := readFiles(r.config.Dir)
	if !slices.Equal(files, r.lastRead) {
		r.lastRead, r.isStored = files, false
		return 0, nil
	}
	if r.isStored {
		return 0, nil
	}
	wanted := r.config.planSync(files, r.mirror.Select(Policy.exists), func(spec Spec) error { return spec.check(r.deps.Maintenances) })
	for _, p := range wanted.remove {
		if err := r.remove(ctx, p.Spec.Name); err != nil {
			return 0, err
		}
	}
	for name, spec := range wanted.specs {
		if err := r.put(ctx, name, spec); err != nil {
			return 0, err
		}
	}
	err := r.report(ctx, wanted.problems)
	r.isStored = err == nil
	return 0, err
}

func (r *fileReconciler) remove(ctx context.Context, name string) error {
	record, err := r.records.Get(ctx, name)
	if err != nil || !record.Value.exists() {
		return err
	}
	p, now := record.Value, r.work.Clock.Now()
	message := r.deps.Chat.Post(now, notify.Subject{Kind: notify.Policy}, "Policy "+name+" patches nothing any more, since the file "+p.File+" no longer has it.")
	return r.commit(ctx, change("delete-policy", name), p.File, r.records.Unchanged(name, record.Revision), r.records.Put(name, p.withoutFile(now)), message)
}

// put takes over a policy of the name that a request has made, so that one can be moved into Git with its past.
func (r *fileReconciler) put(ctx context.Context, file string, spec Spec) error {
	record, err := r.records.Get(ctx, spec.Name)
	if err != nil || record.Value.exists() && record.Value.File == file && record.Value.Spec.YAML() == spec.YAML() {
		return err
	}
	audited := spec.change(lo.Ternary(record.Value.exists(), "edit-policy", "create-policy"))
	p := record.Value.withSpec(spec, file, "", r.work.Clock.Now())
	return r.commit(ctx, audited, file, r.records.Unchanged(spec.Name, record.Revision), r.records.Put(spec.Name, p))
}

func (r *fileReconciler) commit(ctx context.Context, audited audit.Change, file string, ops ...store.TxnOp) error {
	audited.Detail = strings.TrimSpace("By the file " + file + ". " + audited.Detail)
	log, entry := r.deps.Operations.Audit, audit.NewEntry(r.work.Clock.Now(), audit.Automation, audited, audit.Succeeded)
	revision, err := r.deps.Store.Commit(ctx, append(ops, r.work.Term.Fence(), log.Put(entry))...)
	if err == nil {
		r.mirror.WaitFor(ctx, revision)
		log.Announce(entry)
	}
	return err
}

// report tells the chat and the server's log of the problems that are new.
func (r *fileReconciler) report(ctx context.Context, problems []FileProblem) error {
	before := r.FileProblems()
	if slices.Equal(before, problems) {
		return nil
	}
	ops := []store.TxnOp{r.work.Term.Fence(), r.problems.Put(problemsKey, problems)}
	for _, problem := range lo.Without(problems, before...) {
		slog.Warn("a policy file can't be used", "file", problem.File, "cause", problem.Message)
		ops = append(ops, r.deps.Chat.Post(r.work.Clock.Now(), notify.Subject{Kind: notify.Policy}, problem.String()+" Its last good version, if there is one, stays in force."))
	}
	revision, err := r.deps.Store.Commit(ctx, ops...)
	r.problemMirror.WaitFor(ctx, revision)
	return err
}
