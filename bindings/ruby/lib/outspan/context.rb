# frozen_string_literal: true

require 'English'

module Outspan
  # The languages "controller", "grcuda" and "js", with options such as "controller.WorkersNetInfo".
  # A context stays open until it is closed or the program ends.
  class Context
    # Closes the context after the block.
    def self.open(options = {})
      context = new(options)
      return context unless block_given?

      begin
        yield context
      ensure
        context.close
      end
    end

    def initialize(options = {})
      unless options.is_a?(Hash)
        raise ArgumentError, "The options cannot be of class #{options.class}. Give a Hash."
      end

      open_languages(options.compact.flat_map { |name, value| [name.to_s, text_of(value)] })
      OpenContexts.add(self)
    end

    # Waits for the launches, and raises a failure that no call has raised yet. Closing twice is harmless.
    def close
      close_languages
    ensure
      OpenContexts.remove(self)
    end

    def closed? = !OpenContexts.include?(self)

    private

    def text_of(value) = value.is_a?(Array) ? value.join(',') : value.to_s
  end

  # Closes what is still open at exit, so that a launch that failed unseen does not pass for a success.
  module OpenContexts
    @contexts = []

    class << self
      def add(context)
        watch_exit
        @contexts << context
      end

      def remove(context) = @contexts.delete(context)

      def include?(context) = @contexts.include?(context)

      # A later handler may open more, as those of test frameworks do.
      def watch_exit
        @watch_exit ||= at_exit do
          @watch_exit = nil
          close_all($ERROR_INFO)
        end
      end

      private

      def close_all(ending)
        failures = @contexts.dup.count { |context| !closes_cleanly?(context) }
        exit 1 if failures.positive? && (ending.nil? || (ending.is_a?(SystemExit) && ending.success?))
      end

      def closes_cleanly?(context)
        context.close
        true
      rescue Error => e
        $stderr.write("#{e.class}: #{e.message}\n")
        false
      end
    end

    watch_exit
  end
  private_constant :OpenContexts
end
