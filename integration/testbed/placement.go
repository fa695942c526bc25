package testbed

// ShardCount is the number of shards of a Bed.
const ShardCount = 4

// firstSlots are uneven, so that nothing can pass by assuming an even split.
var firstSlots = [ShardCount + 1]int{0, 100, 512, 900, 1024}

const snowflakeLayout = "slot:10,time:41,worker:5,seq:7"

func slotShift() int {
	if env.snowflake {
		return 53
	}
	return 43
}

// ID builds the nth id of a slot.
func ID(slot, n int) int64 { return int64(slot)<<slotShift() | int64(n) }

// SlotOf reads an id's slot.
func SlotOf(id int64) int { return int(id >> slotShift()) }

// ShardOf returns the shard of a Bed that holds an id.
func ShardOf(id int64) int {
	shard := 0
	for shard < ShardCount-1 && SlotOf(id) >= firstSlots[shard+1] {
		shard++
	}
	return shard
}

// idOn spreads ids over a shard's slots.
func idOn(shard, n int) int64 {
	return ID(firstSlots[shard]+n*37%(firstSlots[shard+1]-firstSlots[shard]), n+1)
}

// CustomerID is the id of customer n, who lies on shard n%4. Customers 0 to 3 have their shard's first slot,
// and 4 to 7 its last.
func CustomerID(n int) int64 {
	shard := n % ShardCount
	switch n / ShardCount {
	case 0:
		return ID(firstSlots[shard], n+1)
	case 1:
		return ID(firstSlots[shard+1]-1, n+1)
	}
	return idOn(shard, n)
}

// ParcelID is the id of parcel n. For n below 100 it belongs to customer n.
func ParcelID(n int) int64 { return ID(SlotOf(CustomerID(senderOf(n))), n+1) }

// senderOf gives customers 0 to 7 many parcels, and those from 100 on none.
func senderOf(parcel int) int {
	switch {
	case parcel < 100:
		return parcel
	case parcel%3 == 0:
		return scatter(parcel, 1, 8)
	}
	return scatter(parcel, 2, 100)
}

// scatter is a fixed pseudo-random number below n.
func scatter(row, salt, n int) int {
	x := uint64(row)*0x9E3779B97F4A7C15 + uint64(salt)*0xD1B54A32D192ED03
	x = (x ^ x>>31) * 0xBF58476D1CE4E5B9
	return int((x ^ x>>29) % uint64(n))
}
