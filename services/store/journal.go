package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	// journalFormat tells a record of this release from one that a Migration has yet to rewrite.
	journalFormat = 3
	// After maxSteps the record is written whole again, which bounds a read.
	maxSteps = 100

	stepSuffix    = "/step-"
	headingSuffix = "/archived"
)

// Journal stores long work of one kind: records of type T, each with a list of I that changes a few items at a time.
// A step writes only what changed. Every replica keeps a digest D of each record until that is archived, and then only its Heading.
//
//	NAME/ID            the record as of its last whole write
//	NAME/ID/step-N     what has changed since
//	NAME/ID/archived   the Heading, in place of both
//	NAME-archive/ID    the record, once it is archived
type Journal[T, I, D any] struct {
	config   JournalConfig[T, I, D]
	records  Collection[T]
	steps    Collection[step[I]]
	headings Collection[Heading]
	archive  Collection[T]
	mirror   *Mirror[T, mirrored[T, D]]
}

// JournalConfig describes a kind of work.
type JournalConfig[T, I, D any] struct {
	Name    string
	Items   func(*T) *[]I
	Heading func(*T) Heading
	Digest  func(T) D
	// Final reports whether no more steps will come.
	Final func(*T) bool
	// OnArchive, if set, returns what to write together with the archived record. OnDelete returns what to remove with a record.
	OnArchive func(context.Context, *T) ([]TxnOp, error)
	OnDelete  func(id string) []TxnOp
}

// Heading is enough to find a record, to count it and to expire it.
type Heading struct {
	ID string `json:"-"`
	// Subject is the node or host that the work is about, if there is one.
	Subject string `json:"subject,omitempty"`
	State   string `json:"state"`
	// Ended is zero while the work is under way.
	Ended time.Time `json:"ended"`
}

// mirrored is what a replica keeps of a record.
type mirrored[T, D any] struct {
	Heading
	// digest is nil once the record is archived.
	digest *D
	// value is kept while steps may come.
	value *T
}

// Entry is a record of a Journal, and what Write needs in order to change it. Revision is 0 if there is none.
type Entry[T any] struct {
	Record[T]
	archived bool
	format   int
	steps    int
	// encoded is nil if the next write has to be whole.
	encoded *encoded
}

// NewJournal loads a journal. Run keeps it current. A damaged record is reported and left out.
func NewJournal[T, I, D any](ctx context.Context, s *Scope, config JournalConfig[T, I, D]) (*Journal[T, I, D], error) {
	j := journalIn(s, config)
	j.mirror = &Mirror[T, mirrored[T, D]]{collection: j.records, locate: locateInJournal, update: j.update}
	return j, j.mirror.load(ctx, IsDamaged)
}

// journalIn returns a journal without its mirror.
func journalIn[T, I, D any](s *Scope, config JournalConfig[T, I, D]) *Journal[T, I, D] {
	return &Journal[T, I, D]{
		config:   config,
		records:  NewCollection[T](s, config.Name, journalFormat),
		steps:    NewCollection[step[I]](s, config.Name, journalFormat),
		headings: NewCollection[Heading](s, config.Name, journalFormat),
		archive:  NewCollection[T](s, config.Name+"-archive", journalFormat),
	}
}

func locateInJournal(key string) (id string, isPart bool) {
	id, _, _ = strings.Cut(key, "/")
	return id, strings.Contains(key, stepSuffix)
}

func (j *Journal[T, I, D]) update(current mirrored[T, D], kv *mvccpb.KeyValue) (mirrored[T, D], error) {
	id, isStep := locateInJournal(j.records.keyOf(kv))
	switch {
	case isStep && current.value == nil:
		return current, j.steps.damaged(kv, errStepDoesNotFit)
	case isStep:
		value, err := j.withSteps(*current.value, []*mvccpb.KeyValue{kv})
		return j.mirroredOf(id, value), err
	case j.records.keyOf(kv) == id:
		record, err := j.records.decode(kv)
		return j.mirroredOf(id, record.Value), err
	}
	heading, err := j.headings.decode(kv)
	heading.Value.ID = id
	return mirrored[T, D]{Heading: heading.Value}, err
}

func (j *Journal[T, I, D]) mirroredOf(id string, value T) mirrored[T, D] {
	m := mirrored[T, D]{Heading: j.config.Heading(&value), digest: new(j.config.Digest(value))}
	m.ID = id
	if !j.config.Final(&value) {
		m.value = &value
	}
	return m
}

// Get reads a record from the store, whether it is archived or not.
func (j *Journal[T, I, D]) Get(ctx context.Context, id string) (entry Entry[T], err error) {
	if strings.Contains(id, "/") {
		return entry, nil
	}
	entry.Key = id
	found, err := j.records.scope.readTogether(ctx, j.records.get(id), j.steps.get(id+stepSuffix, clientv3.WithPrefix()), j.archive.get(id))
	if err != nil {
		return entry, err
	}
	record, steps, archived := found[0], found[1], found[2]
	switch {
	case len(archived) > 0:
		entry.archived = true
		entry.Record, err = j.archive.decode(archived[0])
		return entry, err
	case len(record) == 0:
		return entry, nil
	}
	if entry.Record, entry.format, err = j.records.decodeWithFormat(record[0]); err != nil {
		return entry, err
	}
	entry.steps = len(steps)
	if len(steps) > 0 {
		entry.Revision = steps[len(steps)-1].ModRevision
	}
	if entry.Value, err = j.withSteps(entry.Value, steps); err != nil {
		return entry, err
	}
	entry.encoded, err = j.encode(entry.Value)
	return entry, err
}

// Create returns the operations that store a new record.
func (j *Journal[T, I, D]) Create(id string, value T) []TxnOp {
	return []TxnOp{j.records.Unchanged(id, 0), j.archive.Unchanged(id, 0), j.records.Put(id, value)}
}

// Write returns the operations that store a new value, and that conflict if the entry is no longer current.
// To write again without a read, set the Revision of next to that of their commit.
func (j *Journal[T, I, D]) Write(entry Entry[T], value T) (next Entry[T], ops []TxnOp) {
	id := entry.Key
	next.Record = Record[T]{Key: id, Value: value}
	var err error
	if next.encoded, err = j.encode(value); err != nil {
		return next, []TxnOp{{err: err}}
	}
	switch {
	case entry.Revision == 0:
		return next, j.Create(id, value)
	case entry.archived:
		return next, []TxnOp{j.archive.Unchanged(id, entry.Revision), j.archive.Delete(id), j.headings.Delete(id + headingSuffix), j.records.Put(id, value)}
	case entry.encoded == nil || next.encoded == nil || entry.steps == maxSteps:
		return next, append(j.unchanged(entry), j.steps.DeleteRange(Prefix(id+stepSuffix)), j.records.Put(id, value))
	}
	next.steps = entry.steps + 1
	changes := NewCollection[step[rawJSON]](j.steps.scope, j.config.Name, journalFormat)
	return next, append(j.unchanged(entry), changes.Put(fmt.Sprintf("%s%s%03d", id, stepSuffix, next.steps), entry.encoded.stepTo(next.encoded)))
}

// unchanged returns the operations that require an entry that is not archived to be current.
func (j *Journal[T, I, D]) unchanged(entry Entry[T]) []TxnOp {
	id := entry.Key
	return []TxnOp{j.records.Exists(id), j.records.NoneWrittenIn(Through(id, id), entry.Revision), j.steps.NoneWrittenIn(Prefix(id+stepSuffix), entry.Revision)}
}

// Delete returns the operations that remove a record, with all that belongs to it.
func (j *Journal[T, I, D]) Delete(id string) []TxnOp {
	ops := []TxnOp{j.records.Delete(id), j.records.DeleteRange(Prefix(id + "/")), j.archive.Delete(id)}
	if j.config.OnDelete != nil {
		ops = append(ops, j.config.OnDelete(id)...)
	}
	return ops
}

// Run follows the journal until ctx ends.
func (j *Journal[T, I, D]) Run(ctx context.Context) { j.mirror.Run(ctx) }

// Changes signals each change to any record.
func (j *Journal[T, I, D]) Changes() *background.Signal { return j.mirror.Changes() }

// WaitFor waits briefly for a commit to this journal to show, so that its author sees it.
func (j *Journal[T, I, D]) WaitFor(ctx context.Context, revision int64) {
	j.mirror.WaitFor(ctx, revision)
}

// Digest returns the digest of a record that is not archived.
func (j *Journal[T, I, D]) Digest(id string) (digest D, found bool) {
	if m, _ := j.mirror.Get(id); m.digest != nil {
		return *m.digest, true
	}
	return digest, false
}

// Digests returns the digests that keep accepts, from the last ID to the first. Archived records have none.
func (j *Journal[T, I, D]) Digests(keep func(D) bool) (digests []D) {
	for _, m := range j.mirror.Select(func(m mirrored[T, D]) bool { return m.digest != nil && keep(*m.digest) }) {
		digests = append(digests, *m.digest)
	}
	return digests
}

// Heading returns the heading of any record.
func (j *Journal[T, I, D]) Heading(id string) (heading Heading, found bool) {
	m, found := j.mirror.Get(id)
	return m.Heading, found
}

// Headings returns the headings that keep accepts, from the last ID to the first.
func (j *Journal[T, I, D]) Headings(keep func(Heading) bool) []Heading {
	return j.selectHeadings(func(m mirrored[T, D]) bool { return keep(m.Heading) })
}

func (j *Journal[T, I, D]) selectHeadings(keep func(mirrored[T, D]) bool) []Heading {
	kept := j.mirror.Select(keep)
	headings := make([]Heading, len(kept))
	for i := range kept {
		headings[i] = kept[i].Heading
	}
	return headings
}
