package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
)

// etcd takes 1.5 MiB a request, which the drain of a node with thousands of
// finished pods would pass. Smaller records stay readable with etcdctl.
const compressAbove = 128 << 10

// envelope is the stored form of every record.
type envelope struct {
	Format int             `json:"format"`
	Data   json.RawMessage `json:"data"`
}

func (e envelope) pack() ([]byte, error) {
	plain, err := json.Marshal(e)
	if err != nil || len(plain) <= compressAbove {
		return plain, err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // Only a bad level fails.
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

func unpack(stored []byte) (e envelope, err error) {
	if bytes.HasPrefix(stored, []byte("{")) {
		err = json.Unmarshal(stored, &e)
		return e, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&e)
	}
	return e, err
}
