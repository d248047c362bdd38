export type { PoolConfig } from "./config/pool-config.ts";
export type { Logger } from "./log.ts";
export type { EndpointSpec } from "./picker/endpoint.ts";
export type { Picked, Picker, PickerOptions, PickRequest, Refused } from "./picker/picker.ts";
export { createPicker } from "./picker/picker.ts";
export type { Decision, Vote } from "./scheduler/schedule.ts";
