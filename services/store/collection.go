package store

import (
	"context"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Collection is the records of one type, stored as JSON under a name.
type Collection[T any] struct {
	scope  *Scope
	prefix string
	format int
	// revision is what it reads at; 0 is the present.
	revision int64
}

// Record is a stored value. Revision is 0 if there is none.
type Record[T any] struct {
	Key      string
	Value    T
	Revision int64
}

// NewCollection names a collection and the format version that it reads and writes.
func NewCollection[T any](s *Scope, name string, format int) Collection[T] {
	return Collection[T]{scope: s, prefix: name + "/", format: format}
}

// At returns the collection as it was at a revision. Once that is compacted, its reads fail with ErrCompacted.
func (c Collection[T]) At(revision int64) Collection[T] {
	c.revision = revision
	return c
}

// Get reads one record.
func (c Collection[T]) Get(ctx context.Context, key string) (Record[T], error) {
	response, err := c.scope.do(ctx, c.get(key))
	if err != nil || len(response.Get().Kvs) == 0 {
		return Record[T]{Key: key}, err
	}
	return c.decode(response.Get().Kvs[0])
}

func (c Collection[T]) get(key string, options ...clientv3.OpOption) clientv3.Op {
	return clientv3.OpGet(c.prefix+key, append(options, clientv3.WithRev(c.revision))...)
}

// GetAll reads the records with the given keys. It leaves out those that don't exist, and reports and leaves out damaged ones.
// It is for pages that can do without them, so it fails at once while the store is down.
func (c Collection[T]) GetAll(ctx context.Context, keys []string) (map[string]T, error) {
	if len(keys) > 0 && c.scope.Down() {
		return nil, errUnreachable()
	}
	values := map[string]T{}
	for part := range slices.Chunk(keys, valuesPerRead) {
		reads := make([]clientv3.Op, len(part))
		for i, key := range part {
			reads[i] = c.get(key)
		}
		found, err := c.scope.readTogether(ctx, reads...)
		if err != nil {
			return nil, err
		}
		for _, kv := range slices.Concat(found...) {
			if record, err := c.decode(kv); err == nil {
				values[record.Key] = record.Value
			}
		}
	}
	return values, nil
}

// Range is the keys from From up to, but without, To. An empty To has no end.
type Range struct{ From, To string }

// Prefix is the range of keys with a prefix.
func Prefix(prefix string) Range { return Range{From: prefix, To: clientv3.GetPrefixRangeEnd(prefix)} }

// Through is the range of keys from first to last, with both.
func Through(first, last string) Range { return Range{From: first, To: keyAfter(last)} }

func (c Collection[T]) inScope(keys Range) Range {
	if keys.To == "" {
		return Range{c.prefix + keys.From, clientv3.GetPrefixRangeEnd(c.prefix)}
	}
	return Range{c.prefix + keys.From, c.prefix + keys.To}
}

// List reads up to limit records in key order.
func (c Collection[T]) List(ctx context.Context, keys Range, limit int64) ([]Record[T], error) {
	response, err := c.scope.do(ctx, c.get(keys.From, clientv3.WithRange(c.inScope(keys).To), clientv3.WithLimit(limit)))
	if err != nil {
		return nil, err
	}
	records := make([]Record[T], len(response.Get().Kvs))
	for i, kv := range response.Get().Kvs {
		if records[i], err = c.decode(kv); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Scan visits a range of any size in key order, until visit fails. A record that can't be decoded comes with the cause.
func (c Collection[T]) Scan(ctx context.Context, keys Range, visit func(record Record[T], damage error) error) error {
	return c.scope.walk(ctx, c.inScope(keys), c.revision, func(kv *mvccpb.KeyValue) error { return visit(c.decode(kv)) })
}

// ScanKeys visits the keys of a range in order, at most perVisit at a time, until visit fails.
func (c Collection[T]) ScanKeys(ctx context.Context, keys Range, perVisit int, visit func(keys []string) error) error {
	return c.scope.walkKeys(ctx, c.inScope(keys), c.revision, func(page []*mvccpb.KeyValue) error {
		for part := range slices.Chunk(page, perVisit) {
			names := make([]string, len(part))
			for i, kv := range part {
				names[i] = c.keyOf(kv)
			}
			if err := visit(names); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c Collection[T]) keyOf(kv *mvccpb.KeyValue) string { return string(kv.Key[len(c.prefix):]) }

func (c Collection[T]) decode(kv *mvccpb.KeyValue) (Record[T], error) {
	record, _, err := c.decodeWithFormat(kv)
	return record, err
}

// decodeWithFormat also keeps the store's list of unreadable records.
func (c Collection[T]) decodeWithFormat(kv *mvccpb.KeyValue) (record Record[T], format int, err error) {
	record = Record[T]{Key: c.keyOf(kv), Revision: kv.ModRevision}
	var stored envelope[T]
	err = stored.unpack(kv.Value)
	switch {
	case stored.Format > c.format:
		return record, stored.Format, c.note(kv, fault.New(fault.Unavailable, "store-too-new",
			"The record %s has format %d, but this Nodeyard reads up to %d. Run the newer version that wrote it.", kv.Key, stored.Format, c.format))
	case err != nil:
		return record, stored.Format, c.damaged(kv, err)
	}
	record.Value = stored.Data
	return record, stored.Format, c.note(kv, nil)
}

func (c Collection[T]) damaged(kv *mvccpb.KeyValue, cause error) error {
	return c.note(kv, fault.New(fault.Internal, "store-damaged", "The record %s in Nodeyard's store is damaged.", kv.Key).Because(cause))
}

func (c Collection[T]) note(kv *mvccpb.KeyValue, err error) error {
	c.scope.store.health.noteRecord(c.scope.prefix+string(kv.Key), err)
	return err
}

// IsDamaged reports whether an error is about one record that can't be decoded.
func IsDamaged(err error) bool { return err != nil && fault.From(err).Code == "store-damaged" }

// Put is the operation that writes a record.
func (c Collection[T]) Put(key string, value T) TxnOp { return c.put(key, value) }

func (c Collection[T]) put(key string, value T, options ...clientv3.OpOption) TxnOp {
	data, err := envelope[T]{Format: c.format, Data: value}.pack()
	return TxnOp{write: new(clientv3.OpPut(c.prefix+key, string(data), options...)), err: err}
}

// Delete is the operation that removes a record.
func (c Collection[T]) Delete(key string) TxnOp {
	return TxnOp{write: new(clientv3.OpDelete(c.prefix + key))}
}

// DeleteRange is the operation that removes a range of records. etcd does nothing else meanwhile, so keep it short.
func (c Collection[T]) DeleteRange(keys Range) TxnOp {
	keys = c.inScope(keys)
	return TxnOp{write: new(clientv3.OpDelete(keys.From, clientv3.WithRange(keys.To)))}
}

// Unchanged is the operation that requires a record to be at a revision; 0 requires that there is none.
func (c Collection[T]) Unchanged(key string, revision int64) TxnOp {
	return TxnOp{condition: new(clientv3.Compare(clientv3.ModRevision(c.prefix+key), "=", revision))}
}

// Exists is the operation that requires a record.
func (c Collection[T]) Exists(key string) TxnOp {
	return TxnOp{condition: new(clientv3.Compare(clientv3.ModRevision(c.prefix+key), ">", 0))}
}

// NoneWrittenAfter is the operation that requires that no record was created or changed after a revision.
func (c Collection[T]) NoneWrittenAfter(revision int64) TxnOp {
	return c.NoneWrittenIn(Range{}, revision)
}

// NoneWrittenIn is NoneWrittenAfter for a range.
func (c Collection[T]) NoneWrittenIn(keys Range, after int64) TxnOp {
	keys = c.inScope(keys)
	return TxnOp{condition: new(clientv3.Compare(clientv3.ModRevision(keys.From), "<", after+1).WithRange(keys.To))}
}
