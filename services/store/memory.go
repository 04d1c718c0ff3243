package store

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/nodeyard/nodeyard/services/base/background"
)

// openInMemory is for one command, which must leave no file even if it is killed. etcd can't run without files.
func openInMemory() *Store {
	keys := &memory{versions: map[string][]*mvccpb.KeyValue{}, log: make([][]*mvccpb.Event, 1)}
	client := clientv3.NewCtxClient(context.Background())
	client.KV, client.Watcher = clientv3.NewKVFromKVClient(keys, client), keys
	s := newStore(client)
	s.stop, s.upkeep = func() {}, func(context.Context) {}
	s.checkSpace, s.size = func() error { return nil }, func() int64 { return 0 }
	return s
}

// memory is the part of etcd that a scope uses: reads at any revision, transactions and watches. It has no leases, and forgets nothing.
type memory struct {
	// KVClient is nil. A scope puts and deletes only in transactions.
	pb.KVClient
	changes background.Signal

	mu   sync.Mutex
	keys []string // sorted
	// versions has each key's writes in order. That of a deletion has no CreateRevision.
	versions map[string][]*mvccpb.KeyValue
	// log has the events of each revision, from revision 1 on.
	log [][]*mvccpb.Event
}

func (m *memory) revision() int64 { return int64(len(m.log)) }

func isInRange(key, from, to string) bool {
	if to == "" {
		return key == from
	}
	return key >= from && (to == noEnd || key < to)
}

// find returns the keys of a range as they were at a revision, or for 0 as they are.
func (m *memory) find(from, to []byte, revision int64) (found []*mvccpb.KeyValue) {
	first, _ := slices.BinarySearch(m.keys, string(from))
	for _, key := range m.keys[first:] {
		if !isInRange(key, string(from), string(to)) {
			break
		}
		versions := m.versions[key]
		count := sort.Search(len(versions), func(i int) bool { return revision > 0 && versions[i].ModRevision > revision })
		if count > 0 && versions[count-1].CreateRevision > 0 {
			found = append(found, versions[count-1])
		}
	}
	return found
}

// read returns copies, since a scope cuts its prefix from the keys.
func (m *memory) read(request *pb.RangeRequest) *pb.RangeResponse {
	found := m.find(request.Key, request.RangeEnd, request.Revision)
	response := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: m.revision()}, Count: int64(len(found))}
	if request.Limit > 0 && response.Count > request.Limit {
		found, response.More = found[:request.Limit], true
	}
	for _, kv := range found {
		response.Kvs = append(response.Kvs, &mvccpb.KeyValue{Key: kv.Key, Value: kv.Value, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision})
	}
	return response
}

func (m *memory) Range(_ context.Context, request *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.read(request), nil
}

// holds takes a range with no key for one key that was never written, as etcd does.
func (m *memory) holds(condition *pb.Compare) (bool, error) {
	if condition.Target != pb.Compare_MOD {
		return false, fmt.Errorf("a store in memory can't compare by %s", condition.Target)
	}
	found, wanted := m.find(condition.Key, condition.RangeEnd, 0), condition.GetModRevision()
	if len(found) == 0 {
		found = []*mvccpb.KeyValue{{}}
	}
	return !slices.ContainsFunc(found, func(kv *mvccpb.KeyValue) bool {
		switch condition.Result {
		case pb.Compare_EQUAL:
			return kv.ModRevision != wanted
		case pb.Compare_GREATER:
			return kv.ModRevision <= wanted
		case pb.Compare_LESS:
			return kv.ModRevision >= wanted
		default:
			return kv.ModRevision == wanted
		}
	}), nil
}

func (m *memory) Txn(_ context.Context, request *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	response := &pb.TxnResponse{Header: &pb.ResponseHeader{Revision: m.revision()}}
	for _, condition := range request.Compare {
		if holds, err := m.holds(condition); !holds {
			return response, err
		}
	}
	var events []*mvccpb.Event
	for _, op := range request.Success {
		answer := &pb.ResponseOp{}
		switch put, deletion := op.GetRequestPut(), op.GetRequestDeleteRange(); {
		case put != nil:
			events = append(events, m.put(put.Key, put.Value))
		case deletion != nil:
			for _, kv := range m.find(deletion.Key, deletion.RangeEnd, 0) {
				events = append(events, m.write(mvccpb.Event_DELETE, &mvccpb.KeyValue{Key: kv.Key}))
			}
		default:
			answer.Response = &pb.ResponseOp_ResponseRange{ResponseRange: m.read(op.GetRequestRange())}
		}
		response.Responses = append(response.Responses, answer)
	}
	if len(events) > 0 {
		m.log = append(m.log, events)
		m.changes.Notify()
	}
	response.Succeeded, response.Header.Revision = true, m.revision()
	return response, nil
}

func (m *memory) put(key, value []byte) *mvccpb.Event {
	kv := &mvccpb.KeyValue{Key: key, Value: value, CreateRevision: m.revision() + 1}
	for _, earlier := range m.find(key, nil, 0) {
		kv.CreateRevision = earlier.CreateRevision
	}
	return m.write(mvccpb.Event_PUT, kv)
}

// write is part of the next revision.
func (m *memory) write(kind mvccpb.Event_EventType, kv *mvccpb.KeyValue) *mvccpb.Event {
	key := string(kv.Key)
	if at, known := slices.BinarySearch(m.keys, key); !known {
		m.keys = slices.Insert(m.keys, at, key)
	}
	kv.ModRevision = m.revision() + 1
	m.versions[key] = append(m.versions[key], kv)
	return &mvccpb.Event{Type: kind, Kv: kv}
}

// eventsFrom also returns the revision after the last that it has looked at.
func (m *memory) eventsFrom(revision int64, keys clientv3.Op) (events []*mvccpb.Event, next int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range slices.Concat(m.log[revision-1:]...) {
		if isInRange(string(event.Kv.Key), string(keys.KeyBytes()), string(keys.RangeBytes())) {
			events = append(events, event)
		}
	}
	return events, m.revision() + 1
}

// Watch needs a revision to start from.
func (m *memory) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	keys, batches := clientv3.OpGet(key, options...), make(chan clientv3.WatchResponse)
	go func() {
		defer close(batches)
		var events []*mvccpb.Event
		for next := keys.Rev(); ctx.Err() == nil; {
			m.changes.Await(ctx, func() bool {
				events, next = m.eventsFrom(next, keys)
				return len(events) > 0
			})
			select {
			case batches <- clientv3.WatchResponse{Events: events}:
			case <-ctx.Done():
			}
		}
	}()
	return batches
}

func (*memory) RequestProgress(context.Context) error { return nil }

func (*memory) Close() error { return nil }
