package txn

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A transaction is named riffle-CLUSTER-INSTANCE-SEAL-DECIDER, and its branch on a shard has -SHARD added.
// Shards are named by their first slot, on which all Riffles agree whatever the order of their configs.
// In base 36, that fits the 64 bytes that MySQL allows.
//
// Every login may insert decisions, and on some servers list prepared transactions. So a decision to commit counts
// only with its proof: a secret of the committing session, whose hash is the seal.

// sealOf gives 90 bits of a proof's hash.
func sealOf(proof string) string {
	sum := sha256.Sum256([]byte(proof))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:18])
}

func proves(proof, transaction string) bool {
	return strings.Contains(transaction, "-"+sealOf(proof)+"-")
}

func idPrefix(clusterID string) string {
	return "riffle-" + strconv.FormatUint(xxhash.Sum64String(clusterID), 36) + "-"
}

func (m *Manager) shardKey(shard int) string {
	return strconv.FormatInt(int64(m.shards[shard].Slots[0].First), 36)
}

// gate names a shard among all that may share its server.
func (m *Manager) gate(shard int) string { return m.prefix + m.shardKey(shard) }

func (s *Session) branchID(decider, shard int) string {
	m := s.m
	if s.tx.id == "" {
		s.tx.proof = rand.Text()
		s.tx.id = m.prefix + m.instance + "-" + sealOf(s.tx.proof) + "-" + m.shardKey(decider)
	}
	return s.tx.id + "-" + m.shardKey(shard)
}

// A preparedBranch is one of this cluster's prepared transactions.
type preparedBranch struct {
	id, transaction string
	shard, decider  int
	owner           string
}

// parseBranch reads the id of a prepared transaction. It is not ok for anyone else's.
func (m *Manager) parseBranch(id string) (p preparedBranch, ok bool) {
	rest, ours := strings.CutPrefix(id, m.prefix)
	parts := strings.Split(rest, "-")
	if !ours || len(parts) != 4 || !isPlain(id) {
		return p, false
	}
	p = preparedBranch{id: id, transaction: id[:strings.LastIndexByte(id, '-')], shard: -1, decider: -1}
	for shard := range m.shardCount() {
		if key := m.shardKey(shard); key == parts[2] {
			p.decider = shard
		} else if key == parts[3] {
			p.shard = shard
		}
	}
	return p, p.decider >= 0 && p.shard >= 0
}

// isPlain reports whether an id that was read from a shard is safe between quotes.
func isPlain(id string) bool {
	return strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
