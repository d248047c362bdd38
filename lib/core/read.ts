/** What came of reading something outside the process. `Absent` says how it may turn out not to be there. */
export type Read<T, Absent = { state: "missing"; kindMissing: boolean }> =
  { state: "found"; object: T } | { state: "unreadable"; reason: string } | Absent;
