//! What memory really costs, for the bound on records.

/// The bytes that an allocation of this size takes. The allocator has four size classes for each doubling.
pub fn allocation(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(16))
}

/// The bytes of an `Arc<T>`, with its two counts.
pub fn arc<T>() -> usize {
    allocation(size_of::<(usize, usize, T)>())
}

pub fn vec<T>(items: &Vec<T>) -> usize {
    allocation(items.capacity() * size_of::<T>())
}

/// The bytes of one entry in a B-tree. Its nodes may be half empty, and have parents.
pub const fn tree_entry<T>() -> usize {
    size_of::<T>() * 5 / 2
}
