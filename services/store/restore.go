package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// etcd takes 128 writes a commit, and keeps the latest commits in memory.
const (
	restoreBatchRecords = 100
	restoreBatchBytes   = 128 << 10
)

var errBadBackup = fault.New(fault.Invalid, "bad-backup", "The file is not a whole Nodeyard backup. Nothing was changed.")

var errRestoreUnfinished = fault.New(fault.Unavailable, "restore-unfinished", "A restore into this store did not finish. Run it again, with a backup of the same cluster.")

func (s *Store) checkNoRestoreUnfinished(ctx context.Context) error {
	unfinished, err := s.scope("").do(ctx, clientv3.OpGet(restoringKey))
	if err == nil && unfinished.Get().Count > 0 {
		return errRestoreUnfinished
	}
	return err
}

// readBackup visits each record of a backup.
func readBackup(backup []byte, visit func(backupLine) error) error {
	uncompressed, err := gzip.NewReader(bytes.NewReader(backup))
	if err != nil {
		return errBadBackup
	}
	decoder := json.NewDecoder(uncompressed)
	var header backupLine
	if err := decoder.Decode(&header); err != nil || header.Backup == 0 {
		return errBadBackup
	}
	if header.Backup > Format {
		return checkFormat("The backup", strconv.Itoa(header.Backup))
	}
	for {
		var record backupLine
		err := decoder.Decode(&record)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !strings.HasPrefix(record.Key, root) {
			return errBadBackup
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}

// checkBackup reads all of a backup, so that a damaged one changes nothing. It returns its clusters' prefixes and the number of records.
func checkBackup(backup []byte) (clusters sets.Set[string], records int, err error) {
	clusters = sets.New[string]()
	err = readBackup(backup, func(line backupLine) error {
		id, _, _ := strings.Cut(strings.TrimPrefix(line.Key, root), "/")
		clusters.Insert(root + id + "/")
		records++
		return nil
	})
	return clusters, records, err
}

// Restore fills a store that holds nothing of the backup's clusters, and returns the number of records.
// It keeps the backup in memory as it is, compressed.
func Restore(ctx context.Context, config Config, from io.Reader) (int, error) {
	backup, err := io.ReadAll(from)
	if err != nil {
		return 0, errBadBackup
	}
	clusters, records, err := checkBackup(backup)
	if err != nil {
		return 0, err
	}
	connected, err := connectToWrite(ctx, config)
	if err != nil {
		return 0, err
	}
	defer connected.Close()
	s := connected.scope("")
	if err := s.beginRestore(ctx, clusters); err != nil {
		return 0, err
	}
	if err := s.restoreRecords(ctx, backup); err != nil {
		return 0, err
	}
	return records, s.finishRestore(ctx, clusters)
}

func (s *Scope) restoreRecords(ctx context.Context, backup []byte) error {
	var batch []TxnOp
	size := 0
	err := readBackup(backup, func(line backupLine) error {
		if len(batch) == restoreBatchRecords || size+len(line.Value) > restoreBatchBytes {
			if _, err := s.Commit(ctx, batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		size += len(line.Value)
		batch = append(batch, TxnOp{write: new(clientv3.OpPut(line.Key, string(line.Value)))})
		return nil
	})
	if err == nil {
		_, err = s.Commit(ctx, batch...)
	}
	return err
}

// finishRestore is the commit from which the store opens.
func (s *Scope) finishRestore(ctx context.Context, clusters sets.Set[string]) error {
	ops := []TxnOp{{write: new(clientv3.OpDelete(restoringKey))}}
	for prefix := range clusters {
		ops = append(ops, restoreMarks(s, prefix).Put(markKey, time.Now().UTC()))
	}
	_, err := s.Commit(ctx, ops...)
	return err
}

// beginRestore marks the store as being restored. It refuses one that holds records of the
// backup's clusters, unless an unfinished restore of the same clusters left them: those it removes.
func (s *Scope) beginRestore(ctx context.Context, clusters sets.Set[string]) error {
	marker := strings.Join(sets.List(clusters), " ")
	unfinished, err := s.do(ctx, clientv3.OpGet(restoringKey))
	if err != nil {
		return err
	}
	resuming := unfinished.Get().Count > 0
	if resuming && string(unfinished.Get().Kvs[0].Value) != marker {
		return errRestoreUnfinished
	}
	ops := []TxnOp{{write: new(clientv3.OpPut(restoringKey, marker))}}
	for prefix := range clusters {
		if resuming {
			ops = append(ops, TxnOp{write: new(clientv3.OpDelete(prefix, clientv3.WithPrefix()))})
		} else {
			ops = append(ops, TxnOp{condition: new(clientv3.Compare(clientv3.CreateRevision(prefix), "=", 0).WithPrefix())})
		}
	}
	_, err = s.Commit(ctx, ops...)
	if errors.Is(err, ErrConflict) {
		return fault.New(fault.Conflict, "store-not-empty", "The store already holds records of the backup's cluster. Restore into a new --data-dir, or an etcd without them.")
	}
	return err
}
