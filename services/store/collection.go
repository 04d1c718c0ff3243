package store

import (
	"context"
	"encoding/json"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/fault"
)

// Collection is the records of one type, stored as JSON under a name.
type Collection[T any] struct {
	store  *Store
	prefix string
	format int
}

// Record is a stored value. Revision is 0 if there is none.
type Record[T any] struct {
	Key      string
	Value    T
	Revision int64
}

// NewCollection names a collection and the format version that it reads and writes.
func NewCollection[T any](s *Store, name string, format int) Collection[T] {
	return Collection[T]{store: s, prefix: name + "/", format: format}
}

// Get reads one record.
func (c Collection[T]) Get(ctx context.Context, key string) (Record[T], error) {
	response, err := c.store.do(ctx, clientv3.OpGet(c.prefix+key))
	if err != nil || len(response.Get().Kvs) == 0 {
		return Record[T]{Key: key}, err
	}
	return c.decode(response.Get().Kvs[0])
}

// Span is the keys from From up to, but without, To. An empty To has no end.
type Span struct{ From, To string }

// Under is the span of keys with a prefix.
func Under(prefix string) Span { return Span{From: prefix, To: clientv3.GetPrefixRangeEnd(prefix)} }

func (c Collection[T]) bounds(span Span) (from string, to clientv3.OpOption) {
	if span.To == "" {
		return c.prefix + span.From, clientv3.WithRange(clientv3.GetPrefixRangeEnd(c.prefix))
	}
	return c.prefix + span.From, clientv3.WithRange(c.prefix + span.To)
}

// List reads up to limit records in key order.
func (c Collection[T]) List(ctx context.Context, span Span, limit int64) ([]Record[T], error) {
	records, _, err := c.page(ctx, span, clientv3.WithLimit(limit))
	return records, err
}

func (c Collection[T]) page(ctx context.Context, span Span, options ...clientv3.OpOption) ([]Record[T], *clientv3.GetResponse, error) {
	from, to := c.bounds(span)
	response, err := c.store.do(ctx, clientv3.OpGet(from, append(options, to)...))
	if err != nil {
		return nil, nil, err
	}
	records := make([]Record[T], len(response.Get().Kvs))
	for i, kv := range response.Get().Kvs {
		if records[i], err = c.decode(kv); err != nil {
			return nil, nil, err
		}
	}
	return records, response.Get(), nil
}

func (c Collection[T]) decode(kv *mvccpb.KeyValue) (Record[T], error) {
	record := Record[T]{Key: strings.TrimPrefix(string(kv.Key), c.prefix), Revision: kv.ModRevision}
	stored, err := unpack(kv.Value)
	if err == nil && stored.Format > c.format {
		return record, fault.New(fault.Unavailable, "store-too-new",
			"The record %s has format %d, but this Nodeyard reads up to %d. Run the newer version that wrote it.", kv.Key, stored.Format, c.format)
	}
	if err == nil {
		err = json.Unmarshal(stored.Data, &record.Value)
	}
	if err != nil {
		return record, fault.New(fault.Internal, "store-damaged", "The record %s in Nodeyard's store is damaged.", kv.Key).Because(err)
	}
	return record, nil
}

// Put is the step that writes a record.
func (c Collection[T]) Put(key string, value T) Step { return c.put(key, value) }

func (c Collection[T]) put(key string, value T, options ...clientv3.OpOption) Step {
	data, err := json.Marshal(value)
	if err == nil {
		data, err = envelope{Format: c.format, Data: data}.pack()
	}
	return Step{op: new(clientv3.OpPut(c.prefix+key, string(data), options...)), err: err}
}

// Delete is the step that removes a record.
func (c Collection[T]) Delete(key string) Step {
	return Step{op: new(clientv3.OpDelete(c.prefix + key))}
}

// DeleteSpan is the step that removes a span of records.
func (c Collection[T]) DeleteSpan(span Span) Step {
	from, to := c.bounds(span)
	return Step{op: new(clientv3.OpDelete(from, to))}
}

// Unchanged is the step that requires a record to be at a revision; 0 requires that there is none.
func (c Collection[T]) Unchanged(key string, revision int64) Step {
	return Step{condition: new(clientv3.Compare(clientv3.ModRevision(c.prefix+key), "=", revision))}
}

// NoneWrittenAfter is the step that requires that no record was created or changed after a revision.
func (c Collection[T]) NoneWrittenAfter(revision int64) Step {
	return Step{condition: new(clientv3.Compare(clientv3.ModRevision(c.prefix), "<", revision+1).WithPrefix())}
}
