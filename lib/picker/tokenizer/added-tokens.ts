import type { AddedToken } from "./definition.ts";

const WHITESPACE = /\p{White_Space}/u;

interface TrieNode {
  token?: AddedToken;
  next: Map<number, TrieNode>;
}

/** Finds the tokens that are matched whole, ahead of the model: leftmost first, and of those the longest. */
export class AddedTokens {
  readonly #root: TrieNode = { next: new Map() };
  readonly #initials: string[];

  constructor(tokens: readonly AddedToken[]) {
    for (const token of tokens.filter(({ content }) => content !== "")) {
      let node = this.#root;
      for (let at = 0; at < token.content.length; at++) {
        node = node.next.getOrInsertComputed(token.content.charCodeAt(at), () => ({ next: new Map() }));
      }
      node.token = token;
    }
    this.#initials = [...this.#root.next.keys()].map((code) => String.fromCharCode(code));
  }

  /** Visits each match in order. Its span takes in the whitespace that the token strips. */
  scan(text: string, visit: (id: number, start: number, end: number) => void): void {
    // A vocabulary's tokens begin with few distinct characters, and indexOf skips to those at memory speed.
    const upcoming = this.#initials.map((initial) => text.indexOf(initial));
    let taken = 0;
    for (let from = 0; ; ) {
      let start = text.length;
      for (let index = 0; index < upcoming.length; index++) {
        let at = upcoming[index] as number;
        if (at >= 0 && at < from) at = upcoming[index] = text.indexOf(this.#initials[index] as string, from);
        if (at >= 0 && at < start) start = at;
      }
      if (start === text.length) return;

      const token = this.#longestAt(text, start);
      from = start + (token?.content.length ?? 1);
      if (!token) continue;
      let end = from;
      if (token.lstrip) while (start > taken && WHITESPACE.test(text.charAt(start - 1))) start--;
      if (token.rstrip) while (WHITESPACE.test(text.charAt(end))) end++;
      visit(token.id, start, end);
      taken = end;
    }
  }

  #longestAt(text: string, start: number): AddedToken | undefined {
    let longest: AddedToken | undefined;
    let node: TrieNode | undefined = this.#root;
    for (let at = start; node && at < text.length; at++) {
      node = node.next.get(text.charCodeAt(at));
      longest = node?.token ?? longest;
    }
    return longest;
  }
}
