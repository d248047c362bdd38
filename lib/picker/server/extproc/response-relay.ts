import type { Destination } from "../../pick.ts";
import { ModelRenamer } from "../model-renamer.ts";
import type { ServerCall } from "./call.ts";
import { echo, echoChunk } from "./echo.ts";
import {
  ASK_FOR_RESPONSE_BODY,
  type BodyModes,
  changeResponseHeaders,
  type ProcessingRequest,
  proceed,
  replaceResponseBody,
} from "./messages.ts";
import { ResponseObserver } from "./observer.ts";

/** Hands a response back to the gateway, and follows it if the request was routed. */
export class ResponseRelay {
  readonly #call: ServerCall;
  readonly #modes: BodyModes;
  #showsBody: boolean;
  #destination: Pick<Destination, "responseHeaders" | "responseModel" | "mayBeStored"> = {
    responseHeaders: {},
  };
  #observer: ResponseObserver | undefined;
  #renamer: ModelRenamer | undefined;

  constructor(call: ServerCall, modes: BodyModes) {
    this.#call = call;
    this.#modes = modes;
    this.#showsBody = modes.response !== "NONE";
  }

  get isRouted(): boolean {
    return this.#observer !== undefined;
  }

  get hidesFirstToken(): boolean {
    return this.#modes.response === "NONE" || this.#modes.response.startsWith("BUFFERED");
  }

  routed({ responseHeaders, responseModel, mayBeStored, firstByte, done }: Destination): void {
    this.#destination = { responseHeaders, responseModel, mayBeStored };
    this.#observer = new ResponseObserver({ mayBeStored, firstByte, done });
  }

  /** Takes a read that holds one chunk and nothing else, without decoding it. */
  tryFastPath(framed: Buffer): boolean {
    const echoed = !this.#renamer && this.#modes.response === "FULL_DUPLEX_STREAMED" && echoChunk(framed);
    if (!echoed) return false;
    this.#call.sendFramed(echoed.reply, this.#observer?.isPastFirstToken);
    this.#observer?.seeChunk(echoed.reply, echoed.reply.length - echoed.length);
    return true;
  }

  pass(message: ProcessingRequest): void {
    if (message.phase === "responseHeaders") this.#passHeaders(message);
    else if (message.phase === "responseBody") this.#passBody(message);
    else this.#call.send(proceed("responseTrailers"));
    this.#observer?.see(message);
  }

  /** The gateway's stream has ended. */
  closed(): void {
    this.#observer?.streamEnded(this.#showsBody);
  }

  #passHeaders({ headers = {}, endOfStream }: ProcessingRequest): void {
    const { responseHeaders, responseModel } = this.#destination;
    const asksForBody = !endOfStream && this.#needsUnsentBody(headers["content-type"]);
    if (this.#showsBody || asksForBody)
      this.#renamer = ModelRenamer.for(responseModel, headers["content-type"], headers["content-encoding"]);
    const reply =
      this.#renamer || Object.keys(responseHeaders).length > 0
        ? changeResponseHeaders(responseHeaders, this.#renamer ? ["content-length"] : [])
        : proceed("responseHeaders");
    this.#call.send(asksForBody ? Buffer.concat([reply, ASK_FOR_RESPONSE_BODY]) : reply);
  }

  /**
   * A gateway that sends no response bodies saves a round trip for each token. It may still let the picker ask
   * for one that comes whole, or whose id or model matters. Envoy ignores the question unless it is allowed.
   */
  #needsUnsentBody(contentType = ""): boolean {
    const { responseModel, mayBeStored = false } = this.#destination;
    const mayAsk = this.isRouted && this.#modes.request === "BUFFERED" && this.#modes.response === "NONE";
    return mayAsk && (mayBeStored || responseModel !== undefined || /[/+]json\b/i.test(contentType));
  }

  #passBody({ body, endOfStream }: ProcessingRequest): void {
    this.#showsBody = true;
    const renamed = this.#renamer?.push(body);
    if (this.#modes.response === "FULL_DUPLEX_STREAMED")
      this.#call.sendFramed(echo("responseBody", renamed ?? body, endOfStream));
    else this.#call.send(renamed ? replaceResponseBody(renamed) : proceed("responseBody"));
  }
}
