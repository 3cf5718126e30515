# frozen_string_literal: true

require 'outspan'

# TruffleRuby's `Polyglot`, for GrOUT's and GrCUDA's languages. `outspan ruby` loads it.
module Polyglot
  @opening = Mutex.new

  class << self
    # Evaluates a text in "controller", "grcuda" or "js".
    def eval(language, text) = context.eval(language, text)

    def eval_file(language, path) = context.eval(language, File.read(path, mode: 'r:bom|utf-8'))

    private

    # It is closed only at exit, after which another handler may still need one.
    def context
      return @context if open?

      @opening.synchronize { open? ? @context : @context = Outspan::Context.new }
    end

    def open? = !@context.nil? && !@context.closed?
  end
end
